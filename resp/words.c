#include "resp/words.h"

/* The letter that follows the backslash, and at the same index the byte that it stands for. */
static const char escape_letters[] = {'n', 'r', 't', 'b', 'a', '"', '\\'};
static const char escaped_bytes[] = {'\n', '\r', '\t', '\b', '\a', '"', '\\'};

/* The byte at `index`, or NUL past the end. */
static char peek(const struct slice *line, size_t index)
{
    return index < line->size ? line->data[index] : '\0';
}

static char take(struct slice *line)
{
    char c = line->data[0];
    *line = slice_after(*line, 1);
    return c;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* As in Redis, a vertical tab or a form feed is skipped before a word but does not end one. */
static bool ends_bare_word(char c)
{
    return c == '\0' || c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static int hex_value(char c)
{
    c = ascii_lower(c);
    if (c >= '0' && c <= '9')
        return c - '0';
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* Takes what follows a backslash in double quotes. */
static char take_escape(struct slice *line)
{
    char letter = take(line);
    int high = hex_value(peek(line, 0));
    int low = hex_value(peek(line, 1));
    if (letter == 'x' && high >= 0 && low >= 0) {
        *line = slice_after(*line, 2);
        return (char)(high * 16 + low);
    }
    const char *known = memchr(escape_letters, letter, sizeof escape_letters);
    return known != NULL ? escaped_bytes[known - escape_letters] : letter;
}

/* Takes what follows the opening quote, and tells whether that was properly closed. */
static bool take_quoted(struct slice *line, char quote, struct buffer *bytes)
{
    while (peek(line, 0) != '\0') {
        char c = take(line);
        char next = peek(line, 0);
        if (c == quote)
            return next == '\0' || is_space(next);
        if (c == '\\' && (quote == '"' ? next != '\0' : next == '\''))
            c = take_escape(line);
        buffer_append_byte(bytes, c);
    }
    return false;
}

enum word_outcome words_next(struct slice *line, struct buffer *bytes, struct slice *word)
{
    while (is_space(peek(line, 0)))
        take(line);
    if (peek(line, 0) == '\0')
        return WORD_END;

    /* Unquoting never lengthens text, so this is room for all the words that are left. */
    const char *start = buffer_reserve(bytes, line->size);
    size_t size_before = bytes->size;
    while (!ends_bare_word(peek(line, 0))) {
        char c = take(line);
        if (c == '"' || c == '\'') {
            if (!take_quoted(line, c, bytes))
                return WORD_UNBALANCED;
            break;
        }
        buffer_append_byte(bytes, c);
    }
    *word = slice_of(start, bytes->size - size_before);
    return WORD_FOUND;
}

void words_quote(struct buffer *out, struct slice text)
{
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        const char *known = memchr(escaped_bytes, c, sizeof escaped_bytes);
        if (known != NULL) {
            buffer_append_byte(out, '\\');
            buffer_append_byte(out, escape_letters[known - escaped_bytes]);
        } else if (c < ' ' || c > '~') {
            buffer_printf(out, "\\x%02x", c);
        } else {
            buffer_append_byte(out, (char)c);
        }
    }
    buffer_append_byte(out, '"');
}
