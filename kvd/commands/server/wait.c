/* WAIT and WAITAOF. There are no replicas, so a wait for any ends only with its timeout. */
#include "kvd/blocking/blocking.h"
#include "kvd/client/client.h"
#include "kvd/config/settings.h"
#include "kvd/dispatch/arguments.h"

#define LEAST_OF_SHARDS "request_policy:all_shards response_policy:agg_min"

static enum status wait_for_replicas(struct call *call, int64_t count, int64_t timeout_ms,
                                     enum status (*answer)(struct reply *reply))
{
    if (count <= 0 || call->nested)
        return answer(call->reply);
    return call_block(call,
                      &(struct block_request){.timeout_ms = timeout_ms, .reply_timeout = answer});
}

static enum status reply_no_replicas(struct reply *reply)
{
    return reply_integer(reply, 0);
}

COMMAND(cmd_wait, "wait", .arity = 3, .flags = CMD_BLOCKING, .acl = ACL_CONNECTION,
        .tips = LEAST_OF_SHARDS, .since = "3.0.0",
        .summary = "Wait for replicas to have the writes")
{
    int64_t replicas;
    int64_t timeout_ms;
    if (!arg_integer(call, call->argv[1], &replicas) ||
        !arg_timeout_ms(call, call->argv[2], &timeout_ms))
        return STATUS_INVALID;
    return wait_for_replicas(call, replicas, timeout_ms, reply_no_replicas);
}

static enum status reply_synced(struct reply *reply)
{
    reply_array(reply, 2);
    reply_integer(reply, 1);
    return reply_no_replicas(reply);
}

static enum status reply_unsynced(struct reply *reply)
{
    reply_array(reply, 2);
    reply_integer(reply, 0);
    return reply_no_replicas(reply);
}

COMMAND(cmd_waitaof, "waitaof", .arity = 4, .flags = CMD_BLOCKING, .acl = ACL_CONNECTION,
        .tips = LEAST_OF_SHARDS, .since = "7.2.0", .summary = "Wait for the log to be synced")
{
    int64_t local;
    int64_t replicas;
    int64_t timeout_ms;
    if (!arg_integer_in(call, call->argv[1], 0, 1, NULL, &local) ||
        !arg_count(call, call->argv[2], &replicas) ||
        !arg_timeout_ms(call, call->argv[3], &timeout_ms))
        return STATUS_INVALID;
    if (local != 0 && !call->settings->appendonly)
        return call_fail(
            call, "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");

    /* In a transaction or script the log cannot be written: that would split the unit. */
    struct store *store = call->keyspace->store;
    if (call->settings->appendonly && !call->nested && (local != 0 || replicas != 0)) {
        enum status st = store_sync_log(store, keyspace_error(call->keyspace));
        if (st != STATUS_OK)
            return st;
    }
    return wait_for_replicas(call, replicas, timeout_ms,
                             store_log_is_synced(store) ? reply_synced : reply_unsynced);
}
