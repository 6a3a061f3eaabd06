/* A daemon that may open few files. */
#include <signal.h>
#include <sys/resource.h>

#include "tests/daemon/snapshot_support.h"

enum {
    OPEN_FILES = 64,
    CLIENTS_THAT_FIT = 24,
    DATABASES = 3 * OPEN_FILES, /* each has a segment of its own */
};

static void fill_databases(struct connection *client, int round)
{
    for (int db = 0; db < DATABASES; db++) {
        queue_line(client, "SELECT %d", db);
        queue_line(client, "MSET key %d only%d x", db + round, round);
    }
    for (int i = 0; i < 2 * DATABASES; i++)
        assert_reply(client, "+OK");
    run_line(client, "DEBUG EVICT");
}

/* The clients ask at once, so reads of more files than can be open are under way together. */
static void check_databases(struct connection *clients, int count, int round)
{
    for (int db = 0; db < DATABASES; db++) {
        queue_line(&clients[db % count], "SELECT %d", db);
        queue_line(&clients[db % count], "GET key");
        queue_line(&clients[db % count], "KEYS only0");
    }
    for (int i = 0; i < count; i++)
        connection_flush(&clients[i]);
    for (int db = 0; db < DATABASES; db++) {
        char *value = xasprintf("\"%d\"", db + round);
        assert_reply(&clients[db % count], "+OK");
        assert_reply(&clients[db % count], value);
        assert_reply(&clients[db % count], "[\"only0\"]");
        free(value);
    }
}

static void start_with_few_files(struct fixture *fixture, const char *cold_reads)
{
    char *flags = xasprintf("--databases %d --cold-reads %s", DATABASES, cold_reads);
    fixture_start(fixture, flags);
    free(flags);
}

static void serve_many_segments(struct fixture *fixture, const char *cold_reads)
{
    start_with_few_files(fixture, cold_reads);
    fill_databases(&fixture->client, 0);
    assert_call(&fixture->client, "INFO storage", "field \"segments\" number 192..1e9");

    struct connection clients[CLIENTS_THAT_FIT - 1];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        fixture_connect(fixture, &clients[i]);
        assert_call(&clients[i], "PING", "+PONG");
    }
    struct connection one_more;
    fixture_connect(fixture, &one_more);
    assert_reply(&one_more, "-ERR max number of clients reached");
    connection_close(&one_more);

    check_databases(clients, COUNT_OF(clients), 0);
    run_line(&fixture->client, "BGSAVE");
    fill_databases(&fixture->client, 1);
    check_databases(clients, COUNT_OF(clients), 1);
    await_info(&fixture->client, "rdb_bgsave_in_progress:0");
    assert_call(&fixture->client, "INFO", "field \"rdb_last_bgsave_status\" \"ok\"");
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        connection_close(&clients[i]);

    fixture_stop(fixture, SIGKILL);
    start_with_few_files(fixture, cold_reads);
    check_databases(&fixture->client, 1, 1);

    fixture_stop(fixture, SIGKILL);
    remove_from(&fixture->server, "kvd-store");
    start_with_few_files(fixture, cold_reads);
    check_databases(&fixture->client, 1, 0);
}

static void more_segments_than_descriptors(void **state)
{
    serve_many_segments(*state, "auto");
}

static void more_segments_than_descriptors_with_threads(void **state)
{
    serve_many_segments(*state, "threads");
}

static void set_soft_limit(const struct fixture *fixture, rlim_t count)
{
    struct rlimit limit = {count, OPEN_FILES};
    assert_int_equal(prlimit(fixture->server.pid, RLIMIT_NOFILE, &limit, NULL), 0);
}

/* Lowering the limit behind its back stands in for a machine that has run out of descriptors. */
static void running_out_turns_away_only_new_clients(void **state)
{
    struct fixture *fixture = *state;
    start_with_few_files(fixture, "auto");
    fill_databases(&fixture->client, 0);
    set_soft_limit(fixture, OPEN_FILES / 2);

    struct connection clients[CLIENTS_THAT_FIT - 1];
    struct value reply = {0};
    size_t served = 0;
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        fixture_connect(fixture, &clients[i]);
        enum receipt receipt = connection_call(&clients[i], "PING", &reply);
        assert_int_not_equal(receipt, RECEIPT_SILENCE);
        served += receipt == RECEIPT_REPLY && reply.type != VALUE_ERROR;
    }
    value_free(&reply);
    assert_in_range(served, 1, COUNT_OF(clients) - 1);

    check_databases(&fixture->client, 1, 0);
    fill_databases(&fixture->client, 1);
    check_databases(&fixture->client, 1, 1);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        connection_close(&clients[i]);

    set_soft_limit(fixture, OPEN_FILES);
    await_info(&fixture->client, "connected_clients:1\r");
    fixture_connect(fixture, &clients[0]);
    assert_call(&clients[0], "PING", "+PONG");
    connection_close(&clients[0]);
}

int main(void)
{
    /* For this program, and so for the servers that it starts. */
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){OPEN_FILES, OPEN_FILES}) != 0)
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        daemon_test(more_segments_than_descriptors),
        daemon_test(more_segments_than_descriptors_with_threads),
        daemon_test(running_out_turns_away_only_new_clients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
