/* The part of the replication handshake that a backup tool uses. A replica is told apart by what
 * it says first, and refused at every step: after a failed PSYNC it would go on to SYNC. */
#include "kvd/commands/snapshot/backups.h"
#include "kvd/dispatch/arguments.h"
#include "kvd/dispatch/services.h"
#include "resp/words.h"

#define SYNCING (CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_ASYNC_LOADING | CMD_NO_MULTI)

static struct backup_wishes *wishes_of(struct call *call)
{
    return backups_wishes_of(call->services->backups, call->client);
}

static enum status refuse_replica(struct call *call)
{
    wishes_of(call)->is_replica = true;
    return call_fail(call, "ERR kvd does not replicate; for a backup, use redis-cli --rdb");
}

/* `wanted` lists all that the file is to hold. */
static enum status set_filter(struct call *call, struct slice wanted)
{
    struct buffer bytes = {0};
    struct slice word;
    bool functions = false;
    enum word_outcome outcome;
    while ((outcome = words_next(&wanted, &bytes, &word)) == WORD_FOUND &&
           slice_is(word, "functions"))
        functions = true;

    enum status st = STATUS_OK;
    if (outcome == WORD_FOUND) {
        st = call_fail(call, "ERR Unsupported rdb-filter-only option: %.*s",
                       SLICE_ARGS(slice_head(word, 128)));
    } else if (outcome == WORD_UNBALANCED) {
        st = call_fail(call, "ERR Missing rdb-filter-only values");
    } else {
        wishes_of(call)->without_keys = true;
        wishes_of(call)->without_functions = !functions;
    }
    buffer_free(&bytes);
    return st;
}

static enum status take_option(struct call *call, struct slice name, struct slice value)
{
    int64_t number;
    /* A client's capabilities bind the server to nothing. */
    if (slice_is(name, "capa"))
        return STATUS_OK;
    if (slice_is(name, "rdb-filter-only"))
        return set_filter(call, value);
    if (slice_is(name, "rdb-only")) {
        if (!arg_integer_in(call, value, 0, 1, NULL, &number))
            return STATUS_INVALID;
        return number == 1 ? STATUS_OK : refuse_replica(call);
    }
    if (slice_is(name, "listening-port") || slice_is(name, "ip-address"))
        return refuse_replica(call);
    return call_fail(call, "ERR Unrecognized REPLCONF option: %.*s",
                     SLICE_ARGS(slice_head(name, 128)));
}

COMMAND(cmd_replconf, "replconf", .arity = -1,
        .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_ALLOW_BUSY,
        .since = "3.0.0", .summary = "Say what SYNC is to send")
{
    if (call->argc % 2 == 0)
        return call_fail_syntax(call);
    for (size_t i = 1; i < call->argc; i += 2) {
        enum status st = take_option(call, call->argv[i], call->argv[i + 1]);
        if (st != STATUS_OK)
            return st;
    }
    return reply_ok(call->reply);
}

COMMAND(cmd_psync, "psync", .arity = -3, .flags = SYNCING, .since = "2.8.0",
        .summary = "Refused: kvd has no replicas")
{
    return refuse_replica(call);
}

COMMAND(cmd_sync, "sync", .arity = 1, .flags = SYNCING, .since = "1.0.0",
        .summary = "Send an RDB snapshot, then close the connection")
{
    if (wishes_of(call)->is_replica)
        return refuse_replica(call);
    backups_enqueue(call->services->backups, call->client);
    return STATUS_OK;
}
