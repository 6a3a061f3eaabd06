#include "tests/support/value.h"

#include <ctype.h>

#include "resp/words.h"

int64_t value_integer(const struct value *value)
{
    return strtoll(value_text(value).data, NULL, 10);
}

double value_double(const struct value *value)
{
    return strtod(value_text(value).data, NULL);
}

void value_set(struct value *value, enum value_type type, struct slice text)
{
    value_free(value);
    value->type = type;
    value->text = (struct buffer){xslicedup(text), text.size, text.size + 1};
}

struct value value_copy(const struct value *value)
{
    struct value copy = {0};
    value_set(&copy, value->type, value_text(value));
    for (size_t i = 0; i < value->items.count; i++)
        VECTOR_PUSH(&copy.items, value_copy(&value->items.items[i]));
    return copy;
}

int value_compare(const struct value *a, const struct value *b)
{
    if (a->type != b->type)
        return a->type < b->type ? -1 : 1;
    int order = slice_compare(value_text(a), value_text(b));
    for (size_t i = 0; order == 0 && i < MIN_OF(a->items.count, b->items.count); i++)
        order = value_compare(&a->items.items[i], &b->items.items[i]);
    if (order != 0)
        return order;
    return (a->items.count > b->items.count) - (a->items.count < b->items.count);
}

static int compare_runs(const void *a, const void *b, void *stride)
{
    int order = 0;
    for (size_t i = 0; order == 0 && i < *(size_t *)stride; i++)
        order = value_compare((const struct value *)a + i, (const struct value *)b + i);
    return order;
}

void value_sort(struct value *value, size_t stride)
{
    size_t count = value->items.count;
    if (count > stride && count % stride == 0)
        qsort_r(value->items.items, count / stride, stride * sizeof *value, compare_runs, &stride);
}

void quote_for_transcript(struct buffer *out, struct slice text)
{
    struct buffer quoted = {0};
    words_quote(&quoted, text);
    for (size_t i = 0; i < quoted.size; i++) {
        if (quoted.data[i] == '$' && quoted.data[i + 1] == '{')
            buffer_append(out, SLICE("\\x24"));
        else
            buffer_append_byte(out, quoted.data[i]);
    }
    *buffer_reserve(out, 1) = '\0';
    buffer_free(&quoted);
}

/* A status or an error may go without quotes: as a word anywhere, as a phrase on its own line. */
static bool needs_quotes(struct slice text, bool whole_line)
{
    if (text.size == 0 || !isalnum((unsigned char)text.data[0]) ||
        text.data[text.size - 1] == ' ' || memmem(text.data, text.size, "...", 3) != NULL ||
        memmem(text.data, text.size, "${", 2) != NULL)
        return true;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (whole_line ? !isprint(c) : !isalnum(c))
            return true;
    }
    return false;
}

static void print(struct buffer *out, const struct value *value, bool whole_line)
{
    static const char *const openings[] = {
        [VALUE_NULL] = "(null)",  [VALUE_NIL] = "(nil)", [VALUE_NIL_ARRAY] = "(nil-array)",
        [VALUE_SIMPLE] = "+",     [VALUE_ERROR] = "-",   [VALUE_BULK] = "",
        [VALUE_VERBATIM] = "=",   [VALUE_INTEGER] = ":", [VALUE_DOUBLE] = ",",
        [VALUE_BIG_NUMBER] = "(", [VALUE_BOOL] = "#",    [VALUE_ARRAY] = "[",
        [VALUE_SET] = "~[",       [VALUE_PUSH] = ">[",   [VALUE_MAP] = "{",
        [VALUE_ATTRIBUTE] = "|{",
    };
    enum value_type type = value->type;
    struct slice text = value_text(value);
    buffer_append(out, slice_from_string(openings[type]));
    if (value_is_aggregate(value)) {
        for (size_t i = 0; i < value->items.count; i++) {
            if (i > 0)
                buffer_append_byte(out, ' ');
            print(out, &value->items.items[i], false);
        }
        buffer_append_byte(out, type >= VALUE_MAP ? '}' : ']');
    } else if (type == VALUE_BULK || type == VALUE_VERBATIM ||
               ((type == VALUE_SIMPLE || type == VALUE_ERROR) && needs_quotes(text, whole_line))) {
        quote_for_transcript(out, text);
    } else {
        buffer_append(out, text);
    }
}

void value_print(struct buffer *out, const struct value *value)
{
    print(out, value, true);
    *buffer_reserve(out, 1) = '\0';
}

void value_free(struct value *value)
{
    for (size_t i = 0; i < value->items.count; i++)
        value_free(&value->items.items[i]);
    free(value->items.items);
    free(value->text.data);
    *value = (struct value){0};
}
