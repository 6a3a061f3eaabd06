/* Joins imports, saves and backups to the rest of the daemon. */
#include "base/clock.h"
#include "kvd/commands/snapshot/backups.h"
#include "kvd/execute/replay.h"
#include "kvd/server/server.h"
#include "kvd/snapshot/startup.h"

struct importing {
    struct server *server;
    struct replay replay;
};

static void begin_commands(void *context)
{
    struct importing *importing = context;
    replay_begin(&importing->replay, &importing->server->executor);
}

static enum status run_command(void *context, const struct slice *argv, size_t argc,
                               struct error *err)
{
    return replay_command(&((struct importing *)context)->replay, argv, argc, err);
}

static void end_commands(void *context)
{
    replay_end(&((struct importing *)context)->replay);
}

static void detach_child(void *context)
{
    struct lifecycle *lifecycle = context;
    lifecycle->detach_child(lifecycle);
}

void server_open_snapshots(struct server *server)
{
    struct fork_site site = {.detach = detach_child, .context = &server->lifecycle};
    saver_init(&server->saver, &server->keyspace, server->store_options.fs, server->services.log,
               site);
    server->services.saver = &server->saver;
    server->services.backups = backups_create(&server->saver, &server->clients);
}

enum status server_import(struct server *server, struct error *err)
{
    struct importing importing = {.server = server};
    struct import import = {
        .keyspace = &server->keyspace,
        .log = server->services.log,
        .host = {begin_commands, run_command, end_commands, &importing},
    };
    struct keyspace_stats stats = server->keyspace.stats;
    enum status st = import_at_start(&import, server->store_options.fs, err);
    server->keyspace.stats = stats;
    saver_note_load(&server->saver, import.keys_loaded, import.keys_expired);
    return st;
}

void server_maintain_snapshots(struct server *server, int64_t now)
{
    if (server->executor.stopped)
        return;
    saver_maintain(&server->saver, now);
    backups_maintain(server->services.backups, now);
}

void server_interrupt_snapshots(struct server *server)
{
    saver_interrupt(&server->saver);
    backups_interrupt(server->services.backups);
}

void server_close_snapshots(struct server *server)
{
    server_interrupt_snapshots(server);
    backups_destroy(server->services.backups);
}
