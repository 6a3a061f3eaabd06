#include "tests/support/words.h"

#include <ctype.h>

#include "resp/words.h"
#include "tests/support/value.h"

void words_add(struct words *words, struct slice word)
{
    VECTOR_PUSH(words, slice_of(xslicedup(word), word.size));
}

void words_add_all(struct words *words, const struct words *more)
{
    for (size_t i = 0; i < more->count; i++)
        words_add(words, more->items[i]);
}

void words_replace(struct words *words, size_t index, struct slice word)
{
    char *copy = xslicedup(word);
    free((char *)words->items[index].data);
    words->items[index] = slice_of(copy, word.size);
}

void words_remove(struct words *words, size_t index)
{
    free((char *)words->items[index].data);
    VECTOR_REMOVE(words, index);
}

bool words_add_line(struct words *words, struct slice line)
{
    struct buffer bytes = {0};
    struct slice word;
    enum word_outcome outcome;
    while ((outcome = words_next(&line, &bytes, &word)) == WORD_FOUND)
        words_add(words, word);
    buffer_free(&bytes);
    return outcome == WORD_END;
}

size_t words_find(const struct words *words, const char *word)
{
    size_t index = 0;
    while (index < words->count && !slice_is(words->items[index], word))
        index++;
    return index;
}

static bool is_plain(struct slice word)
{
    for (size_t i = 0; i < word.size; i++) {
        if (!isgraph((unsigned char)word.data[i]) || strchr("\"'\\{", word.data[i]) != NULL)
            return false;
    }
    return word.size > 0;
}

void words_print(struct buffer *out, const struct words *words)
{
    for (size_t i = 0; i < words->count; i++) {
        if (i > 0)
            buffer_append_byte(out, ' ');
        if (is_plain(words->items[i]))
            buffer_append(out, words->items[i]);
        else
            quote_for_transcript(out, words->items[i]);
    }
    *buffer_reserve(out, 1) = '\0';
}

const char **words_to_argv(const struct words *words)
{
    const char **argv = xcalloc(words->count + 1, sizeof *argv);
    for (size_t i = 0; i < words->count; i++)
        argv[i] = words->items[i].data;
    return argv;
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free((char *)words->items[i].data);
    VECTOR_FREE(words);
}
