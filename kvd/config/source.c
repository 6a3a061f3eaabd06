#include "kvd/config/source.h"

#include <errno.h>
#include <unistd.h>

#include "resp/words.h"

#define MAX_FILE_SIZE (64 * MIB)
#define READ_SIZE (16 * KIB)

static enum status check_is_text(struct slice bytes, const char *name, struct error *err)
{
    if (slice_starts_with(bytes, SLICE("\xff\xfe")) || slice_starts_with(bytes, SLICE("\xfe\xff")))
        return error_set(err, STATUS_INVALID, "%s is in UTF-16 or UTF-32; save it as UTF-8", name);
    if (memchr(bytes.data, '\0', bytes.size) != NULL)
        return error_set(
            err, STATUS_INVALID,
            "%s holds NUL bytes, so it is binary or UTF-16; a config file is UTF-8 text", name);
    return STATUS_OK;
}

enum status source_read(int fd, const char *name, struct buffer *out, struct error *err)
{
    while (out->size <= MAX_FILE_SIZE) {
        ssize_t count = read(fd, buffer_reserve(out, READ_SIZE), READ_SIZE);
        if (count == 0)
            return check_is_text(buffer_slice(out), name, err);
        if (count > 0)
            out->size += (size_t)count;
        else if (errno != EINTR)
            return error_from_errno(err, errno, "could not read config file %s", name);
    }
    return error_set(err, STATUS_INVALID, "%s is over %zu MiB, too large for a config file", name,
                     MAX_FILE_SIZE / MIB);
}

bool source_next_line(struct slice *rest, struct source_line *line)
{
    if (rest->size == 0)
        return false;
    size_t size = 0;
    while (size < rest->size && rest->data[size] != '\n' && rest->data[size] != '\r')
        size++;
    struct slice tail = slice_after(*rest, size);
    line->ending = slice_head(tail, slice_starts_with(tail, SLICE("\r\n")) ? 2 : 1);
    line->whole = slice_head(*rest, size + line->ending.size);
    line->text = slice_head(*rest, size);
    /* Not only on the first line: files get concatenated. */
    while (slice_starts_with(line->text, UTF8_BOM))
        line->text = slice_after(line->text, UTF8_BOM.size);
    *rest = slice_after(*rest, line->whole.size);
    return true;
}

static struct slice skip_blanks(struct slice text)
{
    while (text.size > 0 && (text.data[0] == ' ' || text.data[0] == '\t'))
        text = slice_after(text, 1);
    return text;
}

static bool starts_with_curly_quote(struct slice text)
{
    return slice_starts_with(text, SLICE("\xe2\x80\x98")) ||
           slice_starts_with(text, SLICE("\xe2\x80\x9c"));
}

bool line_words_split(struct line_words *out, struct slice text)
{
    out->words.count = 0;
    out->bytes.size = 0;
    out->has_curly_quote = false;
    if (slice_starts_with(skip_blanks(text), SLICE("#")))
        return true;

    struct slice word;
    enum word_outcome outcome;
    while ((outcome = words_next(&text, &out->bytes, &word)) == WORD_FOUND) {
        VECTOR_PUSH(&out->words, word);
        out->has_curly_quote |= starts_with_curly_quote(skip_blanks(text));
    }
    return outcome == WORD_END;
}

void line_words_free(struct line_words *words)
{
    VECTOR_FREE(&words->words);
    buffer_free(&words->bytes);
}

void source_append_word(struct buffer *out, struct slice word)
{
    bool is_plain = word.size > 0;
    for (size_t i = 0; i < word.size && is_plain; i++) {
        unsigned char byte = (unsigned char)word.data[i];
        is_plain = byte > ' ' && byte <= '~' && strchr("\"'\\", byte) == NULL;
    }
    if (is_plain)
        buffer_append(out, word);
    else
        words_quote(out, word);
}
