#include "kvd/commands/string/access.h"

#include "base/decimal.h"
#include "kvd/config/notify_class.h"
#include "kvd/config/settings.h"

enum status reply_string_range(struct reply *reply, const struct entry *entry,
                               struct index_range range)
{
    char *to = reply_bulk_space(reply, range.count);
    return to != NULL ? string_read(entry, range.first, range.count, to) : STATUS_INVALID;
}

struct index_range clamped_range_of(int64_t start, int64_t end, uint64_t length)
{
    return index_range_of(start, end < -(int64_t)length ? 0 : end, length);
}

uint64_t longest_string(const struct call *call)
{
    /* A logged write was allowed in its day, whatever the setting is now. */
    if (call->keyspace->replaying)
        return STRING_MAX_LENGTH;
    return MIN_OF((uint64_t)call->settings->proto_max_bulk_len, STRING_MAX_LENGTH);
}

void log_string_set(struct call *call, struct slice key, struct slice value, int64_t expiry)
{
    char digits[DECIMAL_MAX_SIZE];
    if (expiry == 0)
        CALL_LOG(call, SLICE("SET"), key, value);
    else
        CALL_LOG(call, SLICE("SET"), key, value, SLICE("PXAT"), decimal_from_int64(digits, expiry));
}

void delete_as_del(struct call *call, struct entry *entry)
{
    entry_delete(entry);
    CALL_LOG(call, SLICE("DEL"), entry->key.bytes);
    entry_notify(entry, NOTIFY_GENERIC, "del");
}
