#include "kvd/commands/snapshot/backups.h"

#include <inttypes.h>

#include "base/clock.h"
#include "kvd/config/settings.h"
#include "kvd/snapshot/file_stream.h"
#include "kvd/snapshot/provenance.h"
#include "kvd/util/log.h"

#define PIECE_SIZE (256 * KIB)

enum {
    KEEPALIVE_INTERVAL_MS = 1000
};

enum phase {
    PHASE_IDLE,
    PHASE_QUEUED,
    PHASE_WRITING,
    PHASE_SENDING,
};

struct backup {
    struct link link;
    struct client *client;
    struct backup_wishes wishes;
    enum phase phase;
    int64_t heard_at; /* when the client last heard from us */
    struct file *file;
    uint64_t size;
    uint64_t sent;
};

struct backups {
    struct saver *saver;
    struct client_hook hook;
    struct link all;
    struct background_export job; /* of the one in PHASE_WRITING */
};

static struct backup *find(struct backups *backups, const struct client *client)
{
    LIST_FOR_EACH (at, &backups->all) {
        struct backup *backup = CONTAINER_OF(at, struct backup, link);
        if (backup->client == client)
            return backup;
    }
    return NULL;
}

static struct backup *find_or_add(struct backups *backups, struct client *client)
{
    struct backup *backup = find(backups, client);
    if (backup == NULL) {
        backup = xcalloc(1, sizeof *backup);
        backup->client = client;
        link_append(&backups->all, &backup->link);
    }
    return backup;
}

static void drop_file(struct backups *backups, struct backup *backup, enum phase next)
{
    if (backup->phase == PHASE_WRITING)
        background_cancel(&backups->job);
    file_close(backup->file);
    backup->file = NULL;
    backup->phase = next;
}

static void forget_client(struct client_hook *hook, struct client *client)
{
    struct backups *backups = CONTAINER_OF(hook, struct backups, hook);
    struct backup *backup = find(backups, client);
    if (backup == NULL)
        return;
    drop_file(backups, backup, PHASE_IDLE);
    link_remove(&backup->link);
    free(backup);
}

struct backups *backups_create(struct saver *saver, struct clients *clients)
{
    struct backups *backups = xcalloc(1, sizeof *backups);
    backups->saver = saver;
    backups->hook.reset = forget_client;
    link_init(&backups->all);
    background_init(&backups->job, saver->keyspace, &saver->site);
    clients_add_hook(clients, &backups->hook);
    return backups;
}

void backups_destroy(struct backups *backups)
{
    if (backups != NULL)
        link_remove(&backups->hook.link);
    free(backups);
}

struct backup_wishes *backups_wishes_of(struct backups *backups, struct client *client)
{
    return &find_or_add(backups, client)->wishes;
}

void backups_enqueue(struct backups *backups, struct client *client)
{
    struct backup *backup = find_or_add(backups, client);
    backup->phase = PHASE_QUEUED;
    backup->heard_at = clock_steady_ms();
    client_park(client, WAIT_DEFERRED);
}

/* ---- The phases ---- */

static enum status start_writing(struct backups *backups, struct backup *backup, struct error *err)
{
    const struct saver *saver = backups->saver;
    enum status st =
        file_create_nameless(saver->fs, saver->keyspace->settings->dir, &backup->file, err);
    if (st != STATUS_OK)
        return st;
    struct export_request request = {
        .file = backup->file,
        .mark = mark_for_new_snapshot(),
        .instant = clock_unix_ms(),
        .without_keys = backup->wishes.without_keys,
        .without_functions = backup->wishes.without_functions,
    };
    backup->phase = PHASE_WRITING;
    background_start(&backups->job, &request);
    return STATUS_OK;
}

static enum status follow_writing(struct backups *backups, struct backup *backup, int64_t now,
                                  struct error *err)
{
    enum status st = background_poll(&backups->job, now, err);
    if (st == STATUS_OK)
        st = file_size(backup->file, &backup->size, err);
    if (st != STATUS_OK)
        return st == STATUS_WAIT ? STATUS_OK : st;
    backup->phase = PHASE_SENDING;
    buffer_printf(&backup->client->reply.out, "$%" PRIu64 "\r\n", backup->size);
    client_note_output(backup->client);
    return STATUS_OK;
}

static enum status send_piece(struct backups *backups, struct backup *backup, struct error *err)
{
    struct client *client = backup->client;
    size_t size = (size_t)MIN_OF(backup->size - backup->sent, PIECE_SIZE);
    enum status st = file_read(backup->file, backup->sent, buffer_reserve(&client->reply.out, size),
                               size, READ_BLOCKING, err);
    if (st != STATUS_OK)
        return st;
    client->reply.out.size += size;
    client_note_output(client);
    backup->sent += size;
    if (backup->sent == backup->size) {
        log_notice(backups->saver->log, "Sent a backup of %" PRIu64 " bytes to client %" PRIu64,
                   backup->size, client->id);
        client->close_after_reply = true;
        drop_file(backups, backup, PHASE_IDLE);
    }
    return STATUS_OK;
}

/* Clients pass over newlines before the file, and one that has gone is found out by them. */
static void keep_alive(struct backup *backup, int64_t now)
{
    if (now - backup->heard_at < KEEPALIVE_INTERVAL_MS)
        return;
    backup->heard_at = now;
    buffer_append_byte(&backup->client->reply.out, '\n');
    client_note_output(backup->client);
}

static enum status advance(struct backups *backups, struct backup *backup, int64_t now,
                           struct error *err)
{
    if (backup->phase == PHASE_SENDING)
        return client_unsent(backup->client) == 0 ? send_piece(backups, backup, err) : STATUS_OK;
    keep_alive(backup, now);
    if (backup->phase == PHASE_WRITING)
        return follow_writing(backups, backup, now, err);
    return background_is_busy(&backups->job) ? STATUS_OK : start_writing(backups, backup, err);
}

/* Once the file has begun, only its being cut short can tell the client. */
static void give_up(struct backups *backups, struct backup *backup, struct error *err)
{
    error_prefix(err, "could not make a backup");
    log_error(backups->saver->log, err);
    if (backup->phase != PHASE_SENDING)
        reply_error(&backup->client->reply, "ERR %s", err->message);
    backup->client->close_after_reply = true;
    client_note_output(backup->client);
    drop_file(backups, backup, PHASE_IDLE);
}

void backups_maintain(struct backups *backups, int64_t steady_ms)
{
    LIST_FOR_EACH (at, &backups->all) {
        struct backup *backup = CONTAINER_OF(at, struct backup, link);
        struct error err;
        if (backup->phase != PHASE_IDLE && advance(backups, backup, steady_ms, &err) != STATUS_OK)
            give_up(backups, backup, &err);
    }
}

void backups_interrupt(struct backups *backups)
{
    LIST_FOR_EACH (at, &backups->all) {
        struct backup *backup = CONTAINER_OF(at, struct backup, link);
        if (backup->phase == PHASE_WRITING)
            drop_file(backups, backup, PHASE_QUEUED);
    }
}
