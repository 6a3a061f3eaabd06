/* Clients that read their replies late, slowly or never. */
#include <hiredis/hiredis.h>
#include <poll.h>
#include <sys/socket.h>

#include "tests/daemon/fixture.h"
#include "tools/launch/process.h"

/* So that the kernel holds little of a reply on the client's side. */
static void connect_narrowly(const struct fixture *fixture, struct connection *connection)
{
    int size = 256 * KIB;
    fixture_connect(fixture, connection);
    assert_int_equal(setsockopt(connection->context->fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size),
                     0);
}

static void await_socket(const struct connection *connection, short events)
{
    struct pollfd wanted = {.fd = connection->context->fd, .events = events};
    assert_int_equal(poll(&wanted, 1, REPLY_PATIENCE_MS), 1);
}

static void send_without_reading(struct connection *connection, struct slice bytes)
{
    while (bytes.size > 0) {
        await_socket(connection, POLLOUT);
        ssize_t count = send(connection->context->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
        assert_true(count > 0);
        bytes = slice_after(bytes, (size_t)count);
    }
}

static void discard_input(struct connection *connection, size_t size)
{
    char bytes[64 * KIB];
    while (size > 0) {
        await_socket(connection, POLLIN);
        ssize_t count = recv(connection->context->fd, bytes, MIN_OF(size, sizeof bytes), 0);
        assert_true(count > 0);
        size -= (size_t)count;
    }
}

static void unread_replies_do_not_make_requests_fill_memory(void **state)
{
    enum {
        WRITES = 1000
    };
    struct fixture *fixture = *state;
    fixture_start(fixture, "--maxmemory 24mb");
    assert_call(&fixture->client, "SETRANGE long 7999999 x", ":8000000");
    struct connection sender;
    connect_narrowly(fixture, &sender);

    char *write = xasprintf("SET key %040000d\r\n", 0);
    send_without_reading(&sender, SLICE("GET long\r\n"));
    for (int i = 0; i < WRITES; i++)
        send_without_reading(&sender, slice_from_string(write));
    assert_reply(&sender, "size 8000000");
    for (int i = 0; i < WRITES; i++)
        assert_reply(&sender, "+OK");
    free(write);
    connection_close(&sender);
}

static void the_timeout_ends_only_a_client_that_stops_reading(void **state)
{
    enum {
        PIECES = 60,
        PIECE_SIZE = 400000,
    };
    struct fixture *fixture = *state;
    fixture_start(fixture, "--timeout 1");
    queue_line(&fixture->client, "SETRANGE long %d x", PIECES * PIECE_SIZE);
    assert_reply(&fixture->client, "*");
    struct connection slow;
    struct connection stopped;
    connect_narrowly(fixture, &slow);
    connect_narrowly(fixture, &stopped);

    send_without_reading(&stopped, SLICE("CLIENT SETNAME stopped\r\nGET long\r\nPING\r\n"));
    send_without_reading(&slow, SLICE("GET long\r\n"));
    for (int i = 0; i < PIECES; i++) {
        discard_input(&slow, PIECE_SIZE);
        assert_call(&fixture->client, "PING", "+PONG");
        pause_ms(50);
    }
    assert_call(&fixture->client, "CLIENT LIST", "not contains \"name=stopped\"");
    connection_close(&slow);
    connection_close(&stopped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        daemon_test(unread_replies_do_not_make_requests_fill_memory),
        daemon_test(the_timeout_ends_only_a_client_that_stops_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
