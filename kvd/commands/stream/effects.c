#include "kvd/commands/stream/effects.h"

static void log_group(struct call *call, const struct open_stream *open, bool created)
{
    char id[STREAM_ID_TEXT_SIZE];
    char entries_read[DECIMAL_MAX_SIZE];
    const struct slice argv[] = {
        SLICE("XGROUP"),
        created ? SLICE("CREATE") : SLICE("SETID"),
        open->entry.key.bytes,
        open->group.name,
        stream_id_format(id, open->group.last_id),
        SLICE("ENTRIESREAD"),
        decimal_from_int64(entries_read, open->group.entries_read),
        SLICE("MKSTREAM"),
    };
    call_log(call, argv, created ? COUNT_OF(argv) : COUNT_OF(argv) - 1);
}

void log_group_created(struct call *call, const struct open_stream *open)
{
    log_group(call, open, true);
}

void log_group_position(struct call *call, const struct open_stream *open)
{
    log_group(call, open, false);
}

void log_acknowledged(struct call *call, struct slice key, struct slice group, struct stream_id id)
{
    char text[STREAM_ID_TEXT_SIZE];
    CALL_LOG(call, SLICE("XACK"), key, group, stream_id_format(text, id));
}
