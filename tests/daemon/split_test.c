/* Replies must not depend on how a pipeline's bytes are spread over reads. */
#include "tests/daemon/fixture.h"

static const struct {
    const char *request;
    const char *reply;
} exchanges[] = {
    {"*3\r\n$3\r\nSET\r\n$4\r\nk\r\ny\r\n$12\r\n*1\r\n$4\r\nPING\r\n", "+OK"},
    {"*2\r\n$3\r\nGET\r\n$4\r\nk\r\ny\r\n", "\"*1\\r\\n$4\\r\\nPING\""},
    {"\r\n*0\r\nECHO \"two words\"\r\n", "\"two words\""},
    {"SET '' 41\n", "+OK"},
    {"*2\r\n$4\r\nINCR\r\n$0\r\n\r\n", ":42"},
    {"*1\r\n$4\r\nNOPE\r\n", "-ERR unknown command 'NOPE'..."},
    {"DEL \"k\\r\\ny\" ''\r\n", ":2"},
};

/* Sends the pipeline in a piece of `first` bytes and then pieces of `later` bytes. A round trip on
 * a second connection after each piece makes sure that the server has read it. */
static void send_in_pieces(struct fixture *fixture, struct connection *sender, struct slice rest,
                           size_t first, size_t later)
{
    for (size_t size = first; rest.size > 0; size = later) {
        struct slice piece = slice_head(rest, size);
        connection_queue_bytes(sender, piece);
        connection_flush(sender);
        assert_call(&fixture->client, "PING", "+PONG");
        rest = slice_after(rest, piece.size);
    }
    for (size_t i = 0; i < COUNT_OF(exchanges); i++)
        assert_reply(sender, exchanges[i].reply);
}

static void a_pipeline_may_be_split_at_any_byte(void **state)
{
    struct fixture *fixture = *state;
    fixture_start(fixture, "");
    struct connection sender;
    struct error err;
    assert_int_equal(connection_open(&sender, fixture->server.port, &err), STATUS_OK);
    struct buffer pipeline = {0};
    for (size_t i = 0; i < COUNT_OF(exchanges); i++)
        buffer_append(&pipeline, slice_from_string(exchanges[i].request));

    for (size_t cut = 1; cut <= pipeline.size; cut++)
        send_in_pieces(fixture, &sender, buffer_slice(&pipeline), cut, pipeline.size);
    for (size_t size = 1; size <= 8; size++)
        send_in_pieces(fixture, &sender, buffer_slice(&pipeline), size, size);

    buffer_free(&pipeline);
    connection_close(&sender);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        daemon_test(a_pipeline_may_be_split_at_any_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
