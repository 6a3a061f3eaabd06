#include "resp/reply.h"

#include "tests/support/test.h"

/* Checks what was written, and empties the reply for the next line of the test. */
static void expect(struct reply *reply, enum status status, const char *resp2, const char *resp3)
{
    assert_int_equal(status, STATUS_OK);
    assert_slice_equal(buffer_slice(&reply->out), slice_from_string(reply->resp3 ? resp3 : resp2));
    buffer_free(&reply->out);
}

static void expect_both(struct reply *reply, enum status status, const char *bytes)
{
    expect(reply, status, bytes, bytes);
}

static void check_types(struct reply *r)
{
    expect_both(r, reply_ok(r), "+OK\r\n");
    expect_both(r, reply_simple(r, SLICE("a\r\n+b")), "+a  +b\r\n");
    expect_both(r, reply_error(r, "ERR %s", "%s\r\n"), "-ERR %s  \r\n");
    expect_both(r, reply_integer(r, 0), ":0\r\n");
    expect_both(r, reply_integer(r, 10), ":10\r\n");
    expect_both(r, reply_integer(r, 100), ":100\r\n");
    expect_both(r, reply_integer(r, INT64_MIN), ":-9223372036854775808\r\n");
    expect_both(r, reply_bulk(r, (struct slice){0}), "$0\r\n\r\n");
    expect_both(r, reply_bulk_string(r, "a\r\n"), "$3\r\na\r\n\r\n");
    expect_both(r, reply_bulk_integer(r, -12), "$3\r\n-12\r\n");
    expect_both(r, reply_array(r, 99), "*99\r\n");
    expect(r, reply_bool(r, true), ":1\r\n", "#t\r\n");
    expect(r, reply_bool(r, false), ":0\r\n", "#f\r\n");
    expect(r, reply_double(r, 1.5), "$3\r\n1.5\r\n", ",1.5\r\n");
    expect(r, reply_big_number(r, SLICE("12")), "$2\r\n12\r\n", "(12\r\n");
    expect(r, reply_verbatim(r, "txt", SLICE("hi")), "$2\r\nhi\r\n", "=6\r\ntxt:hi\r\n");
    expect(r, reply_null(r), "$-1\r\n", "_\r\n");
    expect(r, reply_null_array(r), "*-1\r\n", "_\r\n");
    expect(r, reply_map(r, 2), "*4\r\n", "%2\r\n");
    expect(r, reply_set(r, 2), "*2\r\n", "~2\r\n");
    expect(r, reply_push(r, 2), "*2\r\n", ">2\r\n");
}

static void each_type_has_its_form_in_both_protocols(void **state)
{
    (void)state;
    check_types(&(struct reply){.resp3 = false});
    check_types(&(struct reply){.resp3 = true});
}

static void check_marks(struct reply *reply)
{
    reply_ok(reply);
    size_t outer = reply_mark(reply);
    *reply_bulk_space(reply, 1) = 'k';
    size_t inner = reply_mark(reply);
    reply_error(reply, "ERR taken back");
    reply_rewind(reply, inner);
    reply_integer(reply, 7);
    reply_set_at(reply, inner, 1);
    expect(reply, reply_map_at(reply, outer, 1), "+OK\r\n*2\r\n$1\r\nk\r\n*1\r\n:7\r\n",
           "+OK\r\n%1\r\n$1\r\nk\r\n~1\r\n:7\r\n");
    expect_both(reply, reply_array_at(reply, reply_mark(reply), 0), "*0\r\n");
}

static void headers_are_inserted_at_marks(void **state)
{
    (void)state;
    check_marks(&(struct reply){.resp3 = false});
    check_marks(&(struct reply){.resp3 = true});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_has_its_form_in_both_protocols),
        cmocka_unit_test(headers_are_inserted_at_marks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
