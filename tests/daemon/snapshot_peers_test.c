/* Data goes from a real Redis or Valkey to kvd and back, by each road, and that server's own digest
 * of it must not change. A server that is not installed is skipped. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/daemon/snapshot_support.h"
#include "tests/support/kvd.h"
#include "tools/launch/process.h"

#define REPEAT(count, call) "EVAL \"for i = 1, " #count " do redis.call(" call ") end\" 0"
#define LIBRARY "\"#!lua name=lib\\nredis.register_function('seven', function() return 7 end)\""

/* All in database 0. */
static const char *const first_writes[] = {
    "MSET empty '' number -70000 counter 1",
    "SET timed v PXAT 4000000000000",
    "SETRANGE long 3000000 end",
    "PFADD sketch a b c",
    "SADD integers 3 1 2",
    "HSET small a 1 b 2",
    "ZADD few 1.5 a -inf b",
    REPEAT(2000, "'RPUSH', 'list', 'e' .. i"),
    REPEAT(2000, "'SADD', 'set', 'm' .. i"),
    REPEAT(2000, "'HSET', 'hash', 'f' .. i, i"),
    REPEAT(2000, "'ZADD', 'zset', i / 7, 'm' .. i"),
    REPEAT(500, "'XADD', 'stream', i .. '-1', 'f', i"),
    "XGROUP CREATE stream g 0",
    "XREADGROUP GROUP g c COUNT 3 STREAMS stream >",
};

/* These are commands in an append-only file, after its base. */
static const char *const later_writes[] = {
    "INCRBYFLOAT counter 0.5",
    "EXPIRE counter 100000",
    "SPOP set 20",
    "XREADGROUP GROUP g d COUNT 2 STREAMS stream >",
    "XADD stream MAXLEN ~ 300 * f v",
    REPEAT(3, "'LPOP', 'list'"),
    "COPY hash elsewhere DB 5",
};

struct pair {
    struct fixture *kvd;
    struct instance peer;
    struct connection client;
    bool has_peer;
    struct value digest;
};

static int set_up(void **state)
{
    struct pair *pair = xcalloc(1, sizeof *pair);
    void *kvd = NULL;
    int result = fixture_set_up(&kvd);
    pair->kvd = kvd;
    *state = pair;
    return result;
}

static int tear_down(void **state)
{
    struct pair *pair = *state;
    void *kvd = pair->kvd;
    connection_close(&pair->client);
    if (pair->has_peer)
        instance_destroy(&pair->peer);
    value_free(&pair->digest);
    free(pair);
    return fixture_tear_down(&kvd);
}

static void start_peer(struct pair *pair, const char *appendonly)
{
    const char *const args[] = {"--save",
                                "",
                                "--enable-debug-command",
                                "yes",
                                "--appendonly",
                                appendonly,
                                "--aof-timestamp-enabled",
                                "yes",
                                NULL};
    struct error err;
    if (instance_start(&pair->peer, args, &err) != STATUS_OK ||
        connection_open(&pair->client, pair->peer.port, &err) != STATUS_OK) {
        show_log(&pair->peer);
        fail_msg("%s", err.message);
    }
}

static void stop_peer(struct pair *pair)
{
    connection_close(&pair->client);
    assert_int_equal(instance_stop(&pair->peer, SIGTERM), 0);
}

static void create_peer(struct pair *pair, enum program_kind kind, const char *appendonly)
{
    struct program program;
    struct version version;
    struct error err;
    enum status status = program_find(&program, kind, &err);
    if (status == STATUS_NOT_FOUND)
        skip();
    assert_int_equal(status, STATUS_OK);
    assert_int_equal(program_version(&program, &version, &err), STATUS_OK);
    if (version.number < VERSION_OF(7, 0, 0))
        skip();
    assert_int_equal(instance_create(&pair->peer, &program, NULL, &err), STATUS_OK);
    pair->has_peer = true;
    start_peer(pair, appendonly);
}

static void write_all(struct pair *pair, const char *const *lines, size_t count)
{
    for (size_t i = 0; i < count; i++)
        run_line(&pair->client, lines[i]);
    assert_int_equal(connection_call(&pair->client, "DEBUG DIGEST", &pair->digest), RECEIPT_REPLY);
    assert_int_equal(pair->digest.type, VALUE_SIMPLE);
}

static void assert_same_digest(struct pair *pair)
{
    assert_true(reply_holds(&pair->client, "DEBUG DIGEST", value_text(&pair->digest).data));
    assert_call(&pair->client, "XINFO CONSUMERS stream g", "has field \"pending\" :3");
}

/* The peer is stopped, and `name` is a snapshot in kvd's folder. */
static void hand_back(struct pair *pair, const char *name)
{
    copy_between(&pair->kvd->server, name, &pair->peer, "dump.rdb");
    start_peer(pair, "no");
    assert_same_digest(pair);
    assert_call(&pair->client, "FCALL seven 0", ":7");
}

static void start_kvd_from_snapshot(struct pair *pair)
{
    run_line(&pair->client, "FUNCTION LOAD " LIBRARY);
    write_all(pair, first_writes, COUNT_OF(first_writes));
    write_all(pair, later_writes, COUNT_OF(later_writes));
    run_line(&pair->client, "SAVE");
    stop_peer(pair);
    copy_between(&pair->peer, "dump.rdb", &pair->kvd->server, "dump.rdb");
    fixture_start(pair->kvd, "");
}

static void by_snapshot(struct pair *pair, enum program_kind kind)
{
    create_peer(pair, kind, "no");
    start_kvd_from_snapshot(pair);
    run_line(&pair->kvd->client, "BGSAVE");
    await_info(&pair->kvd->client, "rdb_bgsave_in_progress:0");
    assert_true(reply_holds(&pair->kvd->client, "INFO", "rdb_last_bgsave_status:ok"));
    hand_back(pair, "dump.rdb");
}

static void by_append_only_files(struct pair *pair, enum program_kind kind, bool base_is_rdb)
{
    create_peer(pair, kind, "yes");
    if (!base_is_rdb)
        run_line(&pair->client, "CONFIG SET aof-use-rdb-preamble no");
    run_line(&pair->client, "FUNCTION LOAD " LIBRARY);
    write_all(pair, first_writes, COUNT_OF(first_writes));
    run_line(&pair->client, "BGREWRITEAOF");
    await_info(&pair->client, "aof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0");
    run_line(&pair->client, "FUNCTION LOAD \"#!lua name=late\\nredis.register_function('eight', "
                            "function() return 8 end)\"");
    write_all(pair, later_writes, COUNT_OF(later_writes));
    stop_peer(pair);

    char *theirs = xasprintf("%s/appendonlydir", pair->peer.data_dir);
    char *ours = xasprintf("%s/appendonlydir", pair->kvd->server.data_dir);
    assert_int_equal(rename(theirs, ours), 0);
    free(theirs);
    free(ours);
    fixture_start(pair->kvd, "");
    assert_call(&pair->kvd->client, "FCALL seven 0", ":7");
    assert_call(&pair->kvd->client, "SAVE", "+OK");
    hand_back(pair, "dump.rdb");
    assert_call(&pair->client, "FCALL eight 0", ":8");
}

static void migrate_all(struct connection *from, const struct instance *to)
{
    char *line = xasprintf("MIGRATE " INSTANCE_HOST " %d '' 0 20000 KEYS empty number counter "
                           "timed long sketch integers small few list set hash zset stream",
                           to->port);
    assert_call(from, line, "+OK");
    assert_call(from, "DBSIZE", ":0");
    free(line);
}

static void by_migrate(struct pair *pair, enum program_kind kind)
{
    create_peer(pair, kind, "no");
    fixture_start(pair->kvd, "");
    write_all(pair, first_writes, COUNT_OF(first_writes));
    migrate_all(&pair->client, &pair->kvd->server);
    migrate_all(&pair->kvd->client, &pair->peer);
    assert_same_digest(pair);
}

/* Runs the redis-cli that lies beside the server, in kvd's folder. */
static void run_cli(struct pair *pair, const char *option, const char *file)
{
    const char *server = pair->peer.program.path;
    char path[PATH_MAX];
    char port[16];
    (void)snprintf(path, sizeof path, "%.*s/redis-cli", (int)(strrchr(server, '/') - server),
                   server);
    (void)snprintf(port, sizeof port, "%d", pair->kvd->server.port);
    if (access(path, X_OK) != 0)
        skip();
    const char *argv[] = {"redis-cli", "-h", INSTANCE_HOST, "-p", port, option, file, NULL};
    int output = open(pair->peer.log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    assert_true(output >= 0);
    struct process_plan plan = {path, argv, pair->kvd->server.data_dir, output, -1};
    pid_t pid;
    struct error err;
    assert_int_equal(process_spawn(&plan, &pid, &err), STATUS_OK);
    assert_int_equal(process_finish(pid, REPLY_PATIENCE_MS), 0);
    (void)close(output);
}

static void redis_cli_takes_a_backup(void **state)
{
    struct pair *pair = *state;
    create_peer(pair, PROGRAM_REDIS, "no");
    start_kvd_from_snapshot(pair);
    run_cli(pair, "--rdb", "all.rdb");
    run_cli(pair, "--functions-rdb", "functions.rdb");
    hand_back(pair, "all.rdb");
    stop_peer(pair);
    copy_between(&pair->kvd->server, "functions.rdb", &pair->peer, "dump.rdb");
    start_peer(pair, "no");
    assert_call(&pair->client, "DBSIZE", ":0");
    assert_call(&pair->client, "FCALL seven 0", ":7");
}

#define DEFINE_TESTS(peer, kind)                   \
    static void peer##_by_snapshot(void **state)   \
    {                                              \
        by_snapshot(*state, kind);                 \
    }                                              \
    static void peer##_by_aof(void **state)        \
    {                                              \
        by_append_only_files(*state, kind, true);  \
    }                                              \
    static void peer##_by_plain_aof(void **state)  \
    {                                              \
        by_append_only_files(*state, kind, false); \
    }                                              \
    static void peer##_by_migrate(void **state)    \
    {                                              \
        by_migrate(*state, kind);                  \
    }

DEFINE_TESTS(redis, PROGRAM_REDIS)
DEFINE_TESTS(valkey, PROGRAM_VALKEY)

#define pair_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        pair_test(redis_by_snapshot),        pair_test(redis_by_aof),
        pair_test(redis_by_plain_aof),       pair_test(redis_by_migrate),
        pair_test(valkey_by_snapshot),       pair_test(valkey_by_aof),
        pair_test(valkey_by_plain_aof),      pair_test(valkey_by_migrate),
        pair_test(redis_cli_takes_a_backup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
