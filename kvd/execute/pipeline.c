#include "kvd/execute/pipeline.h"

#include "kvd/config/settings.h"
#include "kvd/dispatch/services.h"
#include "kvd/execute/follower.h"
#include "kvd/history/history.h"
#include "kvd/types/value.h"
#include "kvd/util/log.h"

enum {
    KEPT_ARGS = 16 * 1024
};

/* A server that is stopping still hears how far its replicas have got. */
static bool is_active(const struct executor *executor, const struct client *client)
{
    return client->wait == WAIT_NONE && !client->closing && !client->close_after_reply &&
           (!executor->stopped || client->role == CLIENT_REPLICA);
}

/* ---- Parsing ---- */

static void refuse_malformed(struct executor *executor, struct client *client, const char *error)
{
    if (client->role == CLIENT_PRIMARY) {
        follower_refuse_malformed(executor, client, error);
        return;
    }
    log_verbose(executor->services->log, "Closing client %llu: %s", (unsigned long long)client->id,
                error);
    reply_error(&client->reply, "ERR %s", error);
    stats_count_error(executor->services->stats, SLICE("ERR "));
    client->close_after_reply = true;
}

static void parse_batch(struct pipeline *pipeline, struct executor *executor, struct client *client)
{
    bool is_primary = client->role == CLIENT_PRIMARY;
    struct request_limits limits = {is_primary ? ROW_MAX_SIZE
                                               : (size_t)executor->settings->proto_max_bulk_len,
                                    !client->authenticated};
    struct slice input = slice_after(buffer_slice(&client->input), client->input_used);
    /* The limits may change with any command of a client that has yet to log in. */
    size_t most = client->authenticated ? PIPELINE_BATCH : 1;
    pipeline->args.slices.count = 0;
    pipeline->count = 0;
    while (pipeline->count < most && input.size > 0) {
        /* Only the first request's progress is kept: a later one will be the first in its turn. */
        struct request_progress later = {0};
        struct request_progress *progress = pipeline->count == 0 ? &client->progress : &later;
        struct request request;
        enum request_outcome outcome =
            request_parse(input, &limits, progress, &pipeline->args, &request);
        if (outcome == REQUEST_MALFORMED && pipeline->count == 0)
            refuse_malformed(executor, client, request.error);
        if (outcome != REQUEST_WHOLE)
            return;
        if (UNLIKELY(is_primary) && (request.is_inline || request.argc == 0)) {
            if (pipeline->count == 0)
                refuse_malformed(executor, client, "it is no array of strings");
            return;
        }

        struct parsed_request *parsed = &pipeline->requests[pipeline->count++];
        parsed->size = request.size;
        parsed->invocation.argc = request.argc;
        parsed->invocation.encoded = slice_head(input, request.is_inline ? 0 : request.size);
        input = slice_after(input, request.size);
        if (request.is_inline)
            return;
    }
}

static bool has_fixed_first_key(const struct invocation *invocation)
{
    const struct key_spec *spec = &invocation->entry->command->keys[0];
    return invocation->entry->has_keys && spec->index > 0 && spec->keyword == NULL &&
           !spec->counted && (size_t)spec->index < invocation->argc;
}

static void resolve_batch(struct pipeline *pipeline, struct executor *executor,
                          struct client *client)
{
    const struct command_table *commands = executor->services->commands;
    const struct slice *argv = pipeline->args.slices.items;
    const struct table *table = client_read_db(client)->table;
    for (size_t i = 0; i < pipeline->count; i++) {
        struct parsed_request *parsed = &pipeline->requests[i];
        struct invocation *invocation = &parsed->invocation;
        invocation->argv = argv;
        if (UNLIKELY(client->role == CLIENT_PRIMARY))
            invocation->entry = command_table_resolve_original(commands, argv, invocation->argc);
        else if (invocation->argc > 0)
            invocation->entry = command_table_resolve(commands, argv, invocation->argc);
        else
            invocation->entry = NULL;
        parsed->key.bytes.data = NULL;
        if (invocation->entry != NULL) {
            if (has_fixed_first_key(invocation)) {
                parsed->key = row_key_of(executor->keyspace->store,
                                         argv[invocation->entry->command->keys[0].index]);
                table_prefetch_slot(table, &parsed->key);
            }
        }
        argv += invocation->argc;
    }
}

/* ---- Fetching ---- */

struct key_fetch {
    struct db *db;
    const struct parsed_request *parsed;
};

static void fetch_key(void *context, size_t index, unsigned flags)
{
    (void)flags;
    const struct key_fetch *fetch = context;
    struct slice bytes = fetch->parsed->invocation.argv[index];
    if (bytes.data == fetch->parsed->key.bytes.data)
        return;
    struct row_key key = row_key_of(fetch->db->keyspace->store, bytes);
    table_fetch(fetch->db->table, &key);
}

static void fetch_keys(struct db *db, const struct parsed_request *parsed, bool may_read)
{
    const struct invocation *invocation = &parsed->invocation;
    bool has_first = parsed->key.bytes.data != NULL;
    bool first_is_cached = has_first && table_prefetch_row(db->table, &parsed->key);
    if (!may_read || invocation->entry == NULL || !invocation->entry->has_keys)
        return;
    const struct command *command = invocation->entry->command;
    if ((command->flags & CMD_OVERWRITES) != 0)
        return;
    if (has_first && !first_is_cached)
        table_fetch(db->table, &parsed->key);
    bool has_more = !has_first || command->keys[0].last != 0 || command->keys[1].flags != 0;
    if (has_more && command_accepts(command, invocation->argc))
        command_visit_keys(command, invocation->argv, invocation->argc, fetch_key,
                           &(struct key_fetch){db, parsed});
}

/* False if the client must wait for the reads that this started. After a first wait only the next
 * command's keys are read: a small cache may not hold the whole batch's. */
static bool fetch_batch(struct pipeline *pipeline, struct executor *executor, struct client *client)
{
    if (!client->authenticated || executor->current != NULL)
        return true;
    struct db *db = client_read_db(client);
    struct store *store = db->keyspace->store;
    store_set_waiter(store, &client->waiter);
    for (size_t i = 0; i < pipeline->count; i++)
        fetch_keys(db, &pipeline->requests[i],
                   client->disk_waits == 0 || (i == 0 && executor_may_wait(client)));
    store_set_waiter(store, NULL);
    if (client->waiter.pending == 0)
        return true;
    client->disk_waits++;
    client_park(client, WAIT_DISK);
    return false;
}

static void fetch_element(struct db *db, const struct parsed_request *parsed)
{
    const struct invocation *invocation = &parsed->invocation;
    if (parsed->key.bytes.data == NULL || invocation->entry->command->element_at == 0 ||
        !command_accepts(invocation->entry->command, invocation->argc))
        return;
    int at = invocation->entry->command->element_at;
    struct row row;
    struct entry entry;
    if (table_peek(db->table, &parsed->key, &row) && entry_from_row(db, &row, &entry))
        value_fetch_element(&entry,
                            invocation->argv[at > 0 ? (size_t)at : invocation->argc - (size_t)-at]);
}

/* One command has had to wait for a page, so those after it may well have to: their reads are
 * started beside its own. A pipeline whose pages are all cached never pays for this. */
static void fetch_elements_after(struct pipeline *pipeline, struct client *client, size_t waiting)
{
    if (client->waiter.pending == 0 || (client->fetched_ahead > 0 && client->disk_waits == 1))
        return;
    struct db *db = client_read_db(client);
    store_set_waiter(db->keyspace->store, &client->waiter);
    for (size_t i = waiting + 1; i < pipeline->count; i++)
        fetch_element(db, &pipeline->requests[i]);
    store_set_waiter(db->keyspace->store, NULL);
    client->fetched_ahead = (unsigned)(pipeline->count - waiting);
}

/* ---- Running ---- */

static void run_batch(struct pipeline *pipeline, struct executor *executor, struct client *client,
                      size_t output_allowance)
{
    executor_read_clock(executor);
    for (size_t i = 0; i < pipeline->count && is_active(executor, client); i++) {
        const struct parsed_request *parsed = &pipeline->requests[i];
        if (UNLIKELY(client_unsent(client) > output_allowance)) {
            client_park(client, WAIT_OUTPUT);
            return;
        }
        executor->keyspace->hashed = parsed->key;
        if (parsed->invocation.argc > 0 &&
            !executor_request(executor, client, &parsed->invocation)) {
            if (client->wait == WAIT_DISK)
                fetch_elements_after(pipeline, client, i);
            return;
        }
        client->input_used += parsed->size;
        client->fetched_ahead -= client->fetched_ahead > 0;
    }
}

void pipeline_serve(struct pipeline *pipeline, struct executor *executor, struct client *client,
                    size_t output_allowance)
{
    while (is_active(executor, client) && client->input_used < client->input.size) {
        parse_batch(pipeline, executor, client);
        if (pipeline->count == 0)
            break;
        resolve_batch(pipeline, executor, client);
        if (!fetch_batch(pipeline, executor, client))
            break;
        size_t used = client->input_used;
        run_batch(pipeline, executor, client, output_allowance);
        if (client->input_used == used)
            break;
    }
    executor->keyspace->hashed.bytes.data = NULL;
    if (pipeline->args.slices.capacity > KEPT_ARGS)
        request_args_free(&pipeline->args);
}

void pipeline_free(struct pipeline *pipeline)
{
    request_args_free(&pipeline->args);
}
