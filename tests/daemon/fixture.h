/* A running kvd for cmocka tests. KVD_SERVER, which ctest sets, names the executable; without it,
 * the kvd beside the test program is used. A function that cannot do its job fails the test. */
#ifndef TESTS_DAEMON_FIXTURE_H
#define TESTS_DAEMON_FIXTURE_H

#include "tests/support/connection.h"
#include "tests/support/test.h"
#include "tools/launch/instance.h"

struct fixture {
    struct instance server;
    struct connection client; /* open while the server runs */
};

/* cmocka's set-up and tear-down; `*state` is a struct fixture, with kvd not yet started. A kvd
 * that runs at the end must exit with 0 on SIGTERM. */
int fixture_set_up(void **state);
int fixture_tear_down(void **state);

#define daemon_test(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

/* Flags that put the keys which start with "mow:", "mor:", "cow:" and "delta:" in those modes. */
#define KEYSPACE_OF_EACH_MODE                                                            \
    "--keyspace mow db 0 prefix mow: mode mow --keyspace mor db 0 prefix mor: mode mor " \
    "--keyspace cow db 0 prefix cow: mode cow --keyspace delta db 0 prefix delta: mode delta"

/* `flags` are quoted as for redis-cli. */
void fixture_start(struct fixture *fixture, const char *flags);

/* After SIGTERM, kvd must exit with 0. */
void fixture_stop(struct fixture *fixture, int signal_number);

/* Opens one more connection. */
void fixture_connect(const struct fixture *fixture, struct connection *connection);

void queue_line(struct connection *connection, const char *format, ...) PRINTF_LIKE(2, 3);

/* Takes the next reply, which must not be an error. */
void take_reply(struct connection *connection, struct value *reply);

/* Takes the next reply, which must match `pattern`. */
#define assert_reply(connection, pattern) check_reply(connection, pattern, __FILE__, __LINE__)

#define assert_call(connection, line, pattern) \
    (connection_queue_line(connection, line), assert_reply(connection, pattern))

void check_reply(struct connection *connection, const char *pattern, const char *file, int line);

#endif
