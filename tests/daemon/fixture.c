#include "tests/daemon/fixture.h"

#include <signal.h>

#include "tests/support/kvd.h"
#include "tests/support/pattern.h"

int fixture_set_up(void **state)
{
    struct fixture *fixture = xcalloc(1, sizeof *fixture);
    struct program kvd;
    struct error err;
    if (find_kvd(&kvd, &err) != STATUS_OK ||
        instance_create(&fixture->server, &kvd, NULL, &err) != STATUS_OK) {
        print_error("%s\n", err.message);
        free(fixture);
        return -1;
    }
    *state = fixture;
    return 0;
}

int fixture_tear_down(void **state)
{
    struct fixture *fixture = *state;
    int exit_status = fixture->server.pid != 0 ? instance_stop(&fixture->server, SIGTERM) : 0;
    if (exit_status != 0) {
        print_error("kvd ended with status %d\n", exit_status);
        show_log(&fixture->server);
    }
    connection_close(&fixture->client);
    instance_destroy(&fixture->server);
    free(fixture);
    return exit_status;
}

void fixture_start(struct fixture *fixture, const char *flags)
{
    struct words words = {0};
    assert_true(words_add_line(&words, slice_from_string(flags)));
    struct error err;
    enum status status = start_with_flags(&fixture->server, &words, &err);
    words_free(&words);
    if (status == STATUS_OK)
        status = connection_open(&fixture->client, fixture->server.port, &err);
    if (status != STATUS_OK) {
        show_log(&fixture->server);
        fail_msg("%s", err.message);
    }
}

void fixture_stop(struct fixture *fixture, int signal_number)
{
    int exit_status = instance_stop(&fixture->server, signal_number);
    connection_close(&fixture->client);
    if (exit_status != (signal_number == SIGKILL ? 128 + SIGKILL : 0)) {
        show_log(&fixture->server);
        fail_msg("kvd ended with status %d", exit_status);
    }
}

void check_reply(struct connection *connection, const char *pattern, const char *file, int line)
{
    struct value reply = {0};
    enum receipt receipt = connection_receive(connection, REPLY_PATIENCE_MS, &reply);
    struct pattern parsed;
    struct variables captures = {0};
    struct error err;
    bool passed = pattern_parse(pattern, &parsed, &err) == STATUS_OK;
    if (!passed) {
        print_error("%s\n", err.message);
    } else if (receipt != RECEIPT_REPLY || !pattern_matches(&parsed, &reply, &captures)) {
        struct buffer text = {0};
        receipt_print(&text, receipt, &reply);
        print_error("expected %.400s\n but got %.400s\n", pattern, text.data);
        buffer_free(&text);
        passed = false;
    }
    variables_free(&captures);
    pattern_free(&parsed);
    value_free(&reply);
    if (!passed)
        _fail(file, line);
}

void fixture_connect(const struct fixture *fixture, struct connection *connection)
{
    struct error err;
    if (connection_open(connection, fixture->server.port, &err) != STATUS_OK)
        fail_msg("%s", err.message);
}

void queue_line(struct connection *connection, const char *format, ...)
{
    struct buffer line = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&line, format, args);
    va_end(args);
    connection_queue_line(connection, line.data);
    buffer_free(&line);
}

void take_reply(struct connection *connection, struct value *reply)
{
    assert_int_equal(connection_receive(connection, REPLY_PATIENCE_MS, reply), RECEIPT_REPLY);
    if (reply->type == VALUE_ERROR)
        fail_msg("%s", reply->text.data);
}
