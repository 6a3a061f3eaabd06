/* kvd's own commands, which show the engine at work. */
#include "kvd/client/client.h"
#include "kvd/dispatch/call.h"

#define MAINTENANCE (CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_MULTI)

static void reply_done(struct client *client)
{
    reply_ok(&client->reply);
}

COMMAND(cmd_commit, "kvd.commit", .arity = 1, .flags = MAINTENANCE,
        .summary = "Flush all changes and give the new version's number")
{
    return call_defer(call, store_commit_then, call_reply_result, 0);
}

COMMAND(cmd_compact, "kvd.compact", .arity = 1, .flags = MAINTENANCE,
        .summary = "Commit, then rewrite the store without its dead rows")
{
    return call_defer(call, store_compact_then, reply_done, 0);
}

COMMAND(cmd_locate, "kvd.locate", .arity = 2, .flags = CMD_READONLY, .acl = ACL_KEYSPACE,
        .keys = {KEY_AT(1, KEY_RO)}, .summary = "Tell the rowset, segment and row that hold a key")
{
    struct entry entry;
    enum status st = db_lookup(call->db, call->argv[1], LOOKUP_PEEK, &entry);
    if (st != STATUS_OK)
        return st;
    if (!entry_exists(&entry))
        return reply_null(call->reply);
    struct row_location location;
    st = table_locate(call->db->table, &entry.key, &location);
    if (st != STATUS_OK)
        return st;

    struct reply *reply = call->reply;
    reply_map(reply, location.flushed ? 4 : 1);
    reply_bulk_string(reply, "flushed");
    reply_integer(reply, location.flushed);
    if (location.flushed) {
        reply_bulk_string(reply, "rowset");
        reply_integer(reply, (int64_t)location.rowset);
        reply_bulk_string(reply, "segment");
        reply_integer(reply, (int64_t)location.segment);
        reply_bulk_string(reply, "row");
        reply_integer(reply, location.row);
    }
    return STATUS_OK;
}
