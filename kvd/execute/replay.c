#include "kvd/execute/replay.h"

#include "kvd/dispatch/services.h"
#include "kvd/execute/handler.h"

enum {
    BATCH_SIZE = 32
};

void replay_begin(struct replay *replay, struct executor *executor)
{
    struct keyspace *keyspace = executor->keyspace;
    *replay = (struct replay){
        .executor = executor,
        .client = client_create(executor->services->clients, NULL, &keyspace->dbs[0]),
    };
    keyspace->replaying = true;
}

void replay_end(struct replay *replay)
{
    replay->executor->keyspace->replaying = false;
    client_destroy(replay->client);
    request_args_free(&replay->args);
}

enum status replay_command(struct replay *replay, const struct slice *argv, size_t argc,
                           struct error *err)
{
    struct executor *executor = replay->executor;
    struct invocation invocation = {.argv = argv, .argc = argc};
    invocation.entry = command_table_resolve_original(executor->services->commands, argv, argc);
    if (invocation.entry == NULL || !command_accepts(invocation.entry->command, argc))
        return error_set(err, STATUS_INVALID, "it has a command that kvd does not know: '%.*s'",
                         SLICE_ARGS(slice_head(argv[0], 64)));

    struct reply *reply = &replay->client->reply;
    buffer_reset(&reply->out, MIB);
    replay->command_count++;
    uint64_t changes = executor->keyspace->changes;
    enum status ran = run_handler(executor, replay->client, &invocation, reply, true);
    /* One that gave an error after a change was logged for that change, and has now made it again.
     */
    bool took_effect = executor->keyspace->changes != changes && !executor->spoiled;
    executor->spoiled = false;
    enum status st = keyspace_end_command(executor->keyspace);
    if (ran == STATUS_DAMAGED || ran == STATUS_IO) {
        *err = *keyspace_error(executor->keyspace);
        error_prefix(err, "'%s' failed", invocation.entry->command->name);
        return ran;
    }
    if (!took_effect && reply->out.size > 0 && reply->out.data[0] == '-')
        return error_set(err, STATUS_INVALID, "'%s' failed: %.*s", invocation.entry->command->name,
                         (int)reply->out.size - 3, reply->out.data + 1);
    if (st != STATUS_OK)
        *err = *keyspace_error(executor->keyspace);
    return st;
}

static enum status replay_effects(struct replay *replay, struct slice effects, struct error *err)
{
    const struct request_limits limits = {.max_bulk_size = INT64_MAX};
    struct keyspace *keyspace = replay->executor->keyspace;
    enum status st = STATUS_OK;
    while (effects.size > 0 && st == STATUS_OK) {
        size_t argcs[BATCH_SIZE];
        struct row_key keys[BATCH_SIZE] = {0};
        size_t count = 0;
        replay->args.slices.count = 0;
        for (; count < BATCH_SIZE && effects.size > 0; count++) {
            struct request_progress progress = {0};
            struct request request;
            if (request_parse(effects, &limits, &progress, &replay->args, &request) !=
                    REQUEST_WHOLE ||
                request.is_inline || request.argc == 0)
                return error_set(err, STATUS_DAMAGED, "it has a frame that is not commands");
            effects = slice_after(effects, request.size);
            argcs[count] = request.argc;
            if (request.argc > 1) {
                size_t second = replay->args.slices.count - request.argc + 1;
                keys[count] = row_key_of(keyspace->store, replay->args.slices.items[second]);
                table_prefetch_slot(replay->client->db->table, &keys[count]);
            }
        }
        for (size_t i = 0; i < count; i++)
            table_prefetch_row(replay->client->db->table, &keys[i]);

        const struct slice *argv = replay->args.slices.items;
        for (size_t i = 0; i < count && st == STATUS_OK; argv += argcs[i++]) {
            keyspace->hashed = keys[i];
            st = replay_command(replay, argv, argcs[i], err);
        }
    }
    return st;
}

enum status replay_frame(struct replay *replay, struct slice frame, struct error *err)
{
    struct keyspace *keyspace = replay->executor->keyspace;
    struct journal *journal = &keyspace->journal;
    bool is_stream;
    enum status st = journal_replay(journal, &frame, &is_stream, err);
    if (st != STATUS_OK || !is_stream)
        return st == STATUS_OK ? replay_effects(replay, frame, err) : st;

    if (journal->db >= keyspace->db_count)
        return error_set(err, STATUS_INVALID, "it goes on in database %d, but `databases` is %d",
                         journal->db, keyspace->db_count);
    replay->client->db = &keyspace->dbs[MAX_OF(journal->db, 0)];
    st = replay_effects(replay, frame, err);
    journal->db = replay->client->db->index;
    return st;
}
