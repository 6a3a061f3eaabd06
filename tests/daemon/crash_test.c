/* kill -9 under pipelined load: every acknowledged write survives, and no transaction is split.
 * KVD_CRASH_ROUNDS makes it longer, and KVD_CRASH_SEED picks other loads. */
#include <inttypes.h>
#include <signal.h>

#include "base/random.h"
#include "tests/daemon/fixture.h"
#include "tools/launch/process.h"

enum {
    WRITERS = 3,
    SLOTS = 256,
    MAX_BURST = 64,
    MAX_VALUE_SIZE = 3000,
};

/* A writer numbers its transactions from 1. Each adds one to a counter, appends its number to a
 * list, and puts a value that tells its number in one of the slots. */
struct writer {
    struct connection connection;
    int id;
    int64_t sent;
    int64_t acknowledged;
};

static uint64_t number_from_environment(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text != NULL ? strtoull(text, NULL, 10) : otherwise;
}

static char *value_for(int64_t number)
{
    return xasprintf("%0*" PRId64, (int)(mix64((uint64_t)number) % MAX_VALUE_SIZE), number);
}

static void queue_transaction(struct writer *writer)
{
    struct connection *connection = &writer->connection;
    int64_t number = ++writer->sent;
    char *value = value_for(number);
    queue_line(connection, "MULTI");
    queue_line(connection, "INCR count%d", writer->id);
    queue_line(connection, "SET slot%d:%" PRId64 " %s", writer->id, number % SLOTS, value);
    queue_line(connection, "RPUSH list%d %" PRId64, writer->id, number);
    queue_line(connection, "EXEC");
    free(value);
}

/* Until all are in, or the connection has ended. */
static void take_acknowledgements(struct writer *writer)
{
    struct value reply = {0};
    while (writer->acknowledged < writer->sent &&
           connection_receive(&writer->connection, REPLY_PATIENCE_MS, &reply) == RECEIPT_REPLY) {
        if (reply.type == VALUE_SIMPLE)
            continue;
        assert_int_equal(reply.items.count, 3);
        assert_int_equal(value_integer(&reply.items.items[0]), ++writer->acknowledged);
    }
    value_free(&reply);
}

static void send_bursts(struct writer *writers, struct random *random)
{
    for (int i = 0; i < WRITERS; i++) {
        for (uint64_t left = 1 + random_below(random, MAX_BURST); left > 0; left--)
            queue_transaction(&writers[i]);
    }
    for (int i = 0; i < WRITERS; i++)
        connection_flush(&writers[i].connection);
}

/* The data must be that of the writer's first transactions, and of those alone. */
static void check_survivors(struct connection *connection, struct writer *writer)
{
    struct value reply = {0};
    queue_line(connection, "GET count%d", writer->id);
    take_reply(connection, &reply);
    int64_t count = value_integer(&reply);
    assert_in_range(count, writer->acknowledged, writer->sent);
    writer->sent = writer->acknowledged = count;

    queue_line(connection, "LRANGE list%d 0 -1", writer->id);
    take_reply(connection, &reply);
    assert_int_equal(reply.items.count, count);
    for (int64_t i = 0; i < count; i++)
        assert_int_equal(value_integer(&reply.items.items[i]), i + 1);

    for (int64_t number = count - SLOTS + 1; number <= count; number++)
        queue_line(connection, "GET slot%d:%" PRId64, writer->id, (number + SLOTS) % SLOTS);
    for (int64_t number = count - SLOTS + 1; number <= count; number++) {
        take_reply(connection, &reply);
        char *value = value_for(number);
        if (number > 0)
            assert_string_equal(value_text(&reply).data, value);
        else
            assert_int_equal(reply.type, VALUE_NIL);
        free(value);
    }
    value_free(&reply);
}

static void load_and_kill(struct fixture *fixture, struct writer *writers, struct random *random)
{
    for (int i = 0; i < WRITERS; i++)
        fixture_connect(fixture, &writers[i].connection);
    for (uint64_t left = random_below(random, 12); left > 0; left--) {
        send_bursts(writers, random);
        for (int i = 0; i < WRITERS; i++) {
            take_acknowledgements(&writers[i]);
            assert_int_equal(writers[i].acknowledged, writers[i].sent);
        }
    }

    static const char *const chores[] = {"PING", "KVD.COMMIT", "KVD.COMPACT", "BGSAVE"};
    connection_queue_line(&fixture->client, chores[random_below(random, COUNT_OF(chores))]);
    connection_flush(&fixture->client);
    send_bursts(writers, random);
    if (random_below(random, 2) == 0)
        take_acknowledgements(&writers[0]);
    else
        pause_ms((int)random_below(random, 3));
    fixture_stop(fixture, SIGKILL);
    for (int i = 0; i < WRITERS; i++) {
        take_acknowledgements(&writers[i]);
        connection_close(&writers[i].connection);
    }
}

static void crash_under(struct fixture *fixture, const char *policy)
{
    /* So little memory that commits and cold reads come by themselves. */
    char *flags = xasprintf("--appendfsync %s --maxmemory 8mb --value-page-size 256", policy);
    struct random random = {number_from_environment("KVD_CRASH_SEED", 1) + (uint8_t)policy[0]};
    struct writer writers[WRITERS] = {0};
    for (int i = 0; i < WRITERS; i++)
        writers[i].id = i;
    fixture_start(fixture, flags);
    for (uint64_t left = number_from_environment("KVD_CRASH_ROUNDS", 5); left > 0; left--) {
        load_and_kill(fixture, writers, &random);
        fixture_start(fixture, flags);
        for (int i = 0; i < WRITERS; i++)
            check_survivors(&fixture->client, &writers[i]);
    }
    assert_true(writers[0].acknowledged > 0);
    free(flags);
}

static void writes_survive_under_always(void **state)
{
    crash_under(*state, "always");
}

static void writes_survive_under_everysec(void **state)
{
    crash_under(*state, "everysec");
}

static void writes_survive_under_no(void **state)
{
    crash_under(*state, "no");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        daemon_test(writes_survive_under_always),
        daemon_test(writes_survive_under_everysec),
        daemon_test(writes_survive_under_no),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
