#include "tests/differential/events.h"

#include <signal.h>

#include "tests/differential/contents.h"
#include "tools/launch/files.h"

#define RESTORE_FILE "restore.rdb"

static void save(struct duel *duel, struct side *side)
{
    struct words command = command_of("SAVE", SLICE(""));
    duel_order(duel, side, &command);
    duel->snapshot_is_kvds = side->server.program.kind == PROGRAM_KVD;
    words_free(&command);
}

void stop_kvd(struct duel *duel, int signal_number)
{
    if (!duel_goes_on(duel))
        return;
    duel_note(duel, signal_number == SIGKILL ? "! crash" : "! stop", NULL);
    int exit_status = instance_stop(&duel->kvd.server, signal_number);
    if (exit_status != (signal_number == SIGKILL ? 128 + SIGKILL : 0))
        duel_fail(duel, &duel->kvd, "kvd ended with status %d", exit_status);
}

static void restart_kvd(struct duel *duel, int signal_number)
{
    if (!duel_has_real_kvd(duel))
        save(duel, &duel->kvd);
    stop_kvd(duel, signal_number);
    duel_start(duel, &duel->kvd, "");
    duel_connect(duel);
    compare_contents(duel);
}

static void read_snapshot(struct duel *duel, struct side *side, struct buffer *snapshot)
{
    save(duel, side);
    char *path = xasprintf("%s/dump.rdb", side->server.data_dir);
    struct error err;
    if (whole_file_read(path, snapshot, &err) != STATUS_OK)
        duel_fail(duel, side, "%s", err.message);
    free(path);
}

static void load_snapshot(struct duel *duel, struct side *side, struct slice snapshot)
{
    if (side == &duel->kvd) {
        stop_kvd(duel, SIGTERM);
        struct words file = command_of(RESTORE_FILE " ?", snapshot);
        duel_note(duel, "! write ", &file);
        words_free(&file);
    } else {
        (void)instance_stop(&side->server, SIGKILL);
        duel_note(duel, "! close", NULL);
    }
    bool is_kvd = side->server.program.kind == PROGRAM_KVD;
    char *path = xasprintf("%s/%s", side->server.data_dir, is_kvd ? RESTORE_FILE : "dump.rdb");
    struct error err;
    if (whole_file_write(path, snapshot, &err) != STATUS_OK)
        duel_fail(duel, &duel->redis, "%s", err.message);
    free(path);
    duel_start(duel, side, is_kvd ? "--restore-from " RESTORE_FILE : "");
    duel_connect(duel);
    compare_contents(duel);
}

/* The reader's copy is compared with what the writer still holds. Then the writer loads the file
 * too, because loading makes a value that has shrunk small again, and that fixes its order. */
static void hand_over(struct duel *duel, struct side *writer, struct side *reader)
{
    struct buffer snapshot = {0};
    compare_contents(duel);
    read_snapshot(duel, writer, &snapshot);
    duel->sole_loader = reader;
    load_snapshot(duel, reader, buffer_slice(&snapshot));
    duel->sole_loader = NULL;
    load_snapshot(duel, writer, buffer_slice(&snapshot));
    buffer_free(&snapshot);
}

void play_event(struct duel *duel, const struct step *step)
{
    if (step_is(step, "compare"))
        compare_contents(duel);
    else if (step_is(step, "restart"))
        restart_kvd(duel, SIGTERM);
    else if (step_is(step, "kill"))
        restart_kvd(duel, SIGKILL);
    else if (step_is(step, "load-kvd-rdb"))
        hand_over(duel, &duel->kvd, &duel->redis);
    else if (step_is(step, "load-redis-rdb"))
        hand_over(duel, &duel->redis, &duel->kvd);
    else
        duel_fail(duel, &duel->redis, "there is no event \"%s\"", step->words.items[0].data);
}
