/* Every transcript leans on patterns, so they must be able to say no. */
#include "tests/support/pattern.h"
#include "tests/support/test.h"
#include "tests/support/value_read.h"

static const struct {
    const char *wire;
    const char *printed;
    const char *matching;
    const char *other;
} cases[] = {
    {"+OK\r\n", "+OK", "*", "\"OK\""},
    {"-ERR no way\r\n", "-ERR no way", "-ERR no...", "*"},
    {"-ERR x \r\n", "-\"ERR x \"", "contains \"x\"", "not +OK"},
    {":9007199254740993\r\n", ":9007199254740993", ":1..", ":9007199254740992"},
    {":-5\r\n", ":-5", ":-5..0", ":-4.."},
    {"$3\r\n1.5\r\n", "\"1.5\"", "number 1..2", ":1..2"},
    {"$4\r\n${\r\n\r\n", "\"\\x24{\\r\\n\"", "size 4", "\"$\""},
    {"$10\r\na:b=1,c=22\r\n", "\"a:b=1,c=22\"", "field \"c\" \"22\"", "field \"b\" \"22\""},
    {"$-1\r\n", "(nil)", "either [(null) (nil)]", "(nil-array)"},
    {"*-1\r\n", "(nil-array)", "not []", "@name"},
    {"_\r\n", "(null)", "*", "(nil)"},
    {",1.5\r\n", ",1.5", "number 1.5", ",1.50"},
    {"#t\r\n", "#t", "not #f", ":1"},
    {"(123\r\n", "(123", "number 123", ":123"},
    {"=6\r\ntxt:hi\r\n", "=\"txt:hi\"", "glob \"*h?\"", "\"txt:hi\""},
    {"*2\r\n:1\r\n-E x\r\n", "[:1 -\"E x\"]", "[:1 ...]", "[:1]"},
    {"~2\r\n:1\r\n:2\r\n", "~[:1 :2]", "unordered ~[:2 :1]", "unordered ~[:1 :1]"},
    {">2\r\n:1\r\n:2\r\n", ">[:1 :2]", "all [has :2 each :1..2]", "each :1"},
    {"%2\r\n+a\r\n:1\r\n+b\r\n:2\r\n", "{+a :1 +b :2}", "unordered {+b :2 ...}",
     "unordered {+a :2 +b :1}"},
};

static bool matches(const char *text, const struct value *value)
{
    struct pattern pattern;
    struct variables variables = {0};
    struct error err;
    if (pattern_parse(text, &pattern, &err) != STATUS_OK)
        fail_msg("%s", err.message);
    bool result = pattern_matches(&pattern, value, &variables);
    pattern_free(&pattern);
    variables_free(&variables);
    return result;
}

static void replies_print_and_match(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct value value = {0};
        size_t size;
        assert_int_equal(value_read(slice_from_string(cases[i].wire), &value, &size), STATUS_OK);
        assert_int_equal(size, strlen(cases[i].wire));
        struct buffer text = {0};
        value_print(&text, &value);
        assert_string_equal(text.data, cases[i].printed);
        if (!matches(text.data, &value) || !matches(cases[i].matching, &value) ||
            matches(cases[i].other, &value))
            fail_msg("%s is judged wrongly", text.data);
        buffer_free(&text);
        value_free(&value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_print_and_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
