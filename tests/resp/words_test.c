#include "resp/words.h"

#include "tests/support/test.h"

static void lines_split_as_in_redis(void **state)
{
    (void)state;
    /* Each word is followed by "|", and "!" stands for unbalanced quotes. */
    static const char *const cases[][2] = {
        {"", ""},
        {" \t\r\n", ""},
        {" a\tb\rc ", "a|b|c|"},
        {"\va\vb", "a\vb|"},
        {"\"\" ''", "||"},
        {"a\"b c\" d", "ab c|d|"},
        {"a\\n", "a\\n|"},
        {"\"\\n\\r\\t\\b\\a\\\\\\\"\"", "\n\r\t\b\a\\\"|"},
        {"\"\\x4g\\X41\\x4A\\xfF\\q\"", "x4gX41J\xffq|"},
        {"'a\\'b\\n\"'", "a'b\\n\"|"},
        {"a \"b", "a|!"},
        {"\"a\"b", "!"},
        {"'a''b'", "!"},
        {"\"a\\", "!"},
        {"\"\\x4", "!"},
        {"'a\\'", "!"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slice line = slice_from_string(cases[i][0]);
        struct buffer bytes = {0};
        struct buffer story = {0};
        struct slice word;
        enum word_outcome outcome;
        while ((outcome = words_next(&line, &bytes, &word)) == WORD_FOUND)
            buffer_printf(&story, "%.*s|", SLICE_ARGS(word));
        if (outcome == WORD_UNBALANCED)
            buffer_append_byte(&story, '!');
        assert_slice_equal(buffer_slice(&story), slice_from_string(cases[i][1]));
        buffer_free(&story);
        buffer_free(&bytes);
    }
}

static void quoted_bytes_are_printable_and_read_back(void **state)
{
    (void)state;
    char all[256];
    for (size_t i = 0; i < sizeof all; i++)
        all[i] = (char)i;
    struct buffer quoted = {0};
    words_quote(&quoted, SLICE("a \"\n\xff"));
    assert_slice_equal(buffer_slice(&quoted), SLICE("\"a \\\"\\n\\xff\""));
    buffer_append_byte(&quoted, ' ');
    words_quote(&quoted, slice_of(all, sizeof all));
    for (size_t i = 0; i < quoted.size; i++)
        assert_in_range(quoted.data[i], ' ', '~');

    struct slice line = buffer_slice(&quoted);
    struct buffer bytes = {0};
    struct slice words[2];
    assert_int_equal(words_next(&line, &bytes, &words[0]), WORD_FOUND);
    assert_int_equal(words_next(&line, &bytes, &words[1]), WORD_FOUND);
    assert_slice_equal(words[0], SLICE("a \"\n\xff"));
    assert_slice_equal(words[1], slice_of(all, sizeof all));
    buffer_free(&bytes);
    buffer_free(&quoted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_split_as_in_redis),
        cmocka_unit_test(quoted_bytes_are_printable_and_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
