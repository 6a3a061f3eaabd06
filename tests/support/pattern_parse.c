#include <math.h>

#include "tests/support/pattern.h"

/* Each function consumes what it recognises at `*at`, and on failure leaves `*at` at the fault. */

static bool parse(const char **at, struct pattern *pattern);

static bool take(const char **at, const char *text)
{
    *at += strspn(*at, " \t");
    size_t size = strlen(text);
    if (strncmp(*at, text, size) != 0)
        return false;
    *at += size;
    return true;
}

static struct slice take_word(const char **at)
{
    struct slice word = slice_of(*at, strcspn(*at, " \t]}"));
    *at += word.size;
    return word;
}

static void set_text(struct pattern *pattern, struct slice text)
{
    buffer_append(&pattern->text, text);
    *buffer_reserve(&pattern->text, 1) = '\0';
}

static void set_bare_text(struct pattern *pattern, struct slice text)
{
    pattern->is_open = text.size >= 3 && memcmp(text.data + text.size - 3, "...", 3) == 0;
    set_text(pattern, slice_head(text, text.size - (pattern->is_open ? 3 : 0)));
}

static bool parse_quoted(const char **at, struct pattern *pattern)
{
    if (!take(at, "\""))
        return false;
    const char *start = *at - 1;
    for (; **at != '"'; *at += **at == '\\' && (*at)[1] != '\0' ? 2 : 1) {
        if (**at == '\0')
            return false;
    }
    ++*at;
    struct words words = {0};
    bool parsed = words_add_line(&words, slice_of(start, (size_t)(*at - start)));
    if (parsed)
        set_text(pattern, words.items[0]);
    words_free(&words);
    pattern->is_open = **at == '.' && take(at, "...");
    return parsed;
}

static bool parse_bound(struct slice text, long double missing, long double *bound)
{
    char *copy = xslicedup(text);
    char *end = copy;
    *bound = text.size == 0 ? missing : strtold(copy, &end);
    bool parsed = *end == '\0';
    free(copy);
    return parsed;
}

/* "5", "1..5", "1.." or "..5" */
static bool parse_range(const char **at, struct pattern *pattern)
{
    struct slice word = take_word(at);
    const char *dots = memmem(word.data, word.size, "..", 2);
    struct slice low = dots != NULL ? slice_head(word, (size_t)(dots - word.data)) : word;
    struct slice high = dots != NULL ? slice_after(word, low.size + 2) : word;
    return word.size > 0 && parse_bound(low, -INFINITY, &pattern->low) &&
           parse_bound(high, INFINITY, &pattern->high);
}

static bool parse_part(const char **at, struct pattern *pattern)
{
    VECTOR_PUSH(&pattern->parts, (struct pattern){0});
    return parse(at, &pattern->parts.items[pattern->parts.count - 1]);
}

static bool parse_parts(const char **at, const char *closing, struct pattern *pattern)
{
    while (!take(at, closing)) {
        if (take(at, "...")) {
            pattern->is_open = true;
            return take(at, closing);
        }
        if (!parse_part(at, pattern))
            return false;
    }
    return true;
}

static bool parse_operands(const char **at, struct pattern *pattern)
{
    switch (pattern->kind) {
    case PATTERN_NUMBER:
    case PATTERN_SIZE:
        return parse_range(at, pattern);
    case PATTERN_CONTAINS:
    case PATTERN_GLOB:
        return parse_quoted(at, pattern);
    case PATTERN_CAPTURE:
        set_text(pattern, take_word(at));
        return pattern->text.size > 0;
    case PATTERN_FIELD:
        return parse_quoted(at, pattern) && parse_part(at, pattern);
    case PATTERN_EITHER:
    case PATTERN_ALL:
        return take(at, "[") && parse_parts(at, "]", pattern);
    case PATTERN_ANY:
        return true;
    default:
        return parse_part(at, pattern);
    }
}

static bool parse_literal(const char **at, struct pattern *pattern)
{
    static const struct {
        const char *opening;
        enum value_type type;
    } literals[] = {
        {"(null)", VALUE_NULL}, {"(nil)", VALUE_NIL},    {"(nil-array)", VALUE_NIL_ARRAY},
        {"+", VALUE_SIMPLE},    {"-", VALUE_ERROR},      {"=", VALUE_VERBATIM},
        {",", VALUE_DOUBLE},    {"(", VALUE_BIG_NUMBER}, {"#", VALUE_BOOL},
        {"[", VALUE_ARRAY},     {"~[", VALUE_SET},       {">[", VALUE_PUSH},
        {"{", VALUE_MAP},       {"|{", VALUE_ATTRIBUTE},
    };
    pattern->kind = PATTERN_SCALAR;
    pattern->type = VALUE_BULK;
    for (size_t i = 0; i < COUNT_OF(literals) && pattern->type == VALUE_BULK; i++) {
        if (take(at, literals[i].opening))
            pattern->type = literals[i].type;
    }
    if (pattern->type >= VALUE_ARRAY) {
        pattern->kind = PATTERN_AGGREGATE;
        return parse_parts(at, pattern->type >= VALUE_MAP ? "}" : "]", pattern);
    }
    if (pattern->type <= VALUE_NIL_ARRAY)
        return true;
    if (pattern->type == VALUE_BULK || **at == '"')
        return parse_quoted(at, pattern);
    set_bare_text(pattern, take_word(at));
    return true;
}

static bool parse(const char **at, struct pattern *pattern)
{
    static const struct {
        const char *word;
        enum pattern_kind kind;
    } wildcards[] = {
        {"*", PATTERN_ANY},        {"@", PATTERN_CAPTURE},          {"number ", PATTERN_NUMBER},
        {"size ", PATTERN_SIZE},   {"contains ", PATTERN_CONTAINS}, {"glob ", PATTERN_GLOB},
        {"field ", PATTERN_FIELD}, {"not ", PATTERN_NOT},           {"each ", PATTERN_EACH},
        {"has ", PATTERN_HAS},     {"either ", PATTERN_EITHER},     {"all ", PATTERN_ALL},
    };
    for (size_t i = 0; i < COUNT_OF(wildcards); i++) {
        if (take(at, wildcards[i].word)) {
            pattern->kind = wildcards[i].kind;
            return parse_operands(at, pattern);
        }
    }
    if (take(at, ":")) {
        pattern->kind = PATTERN_RANGE;
        return parse_range(at, pattern);
    }
    if (take(at, "unordered-pairs "))
        pattern->any_order = 2;
    else if (take(at, "unordered "))
        pattern->any_order = 1;
    if (!parse_literal(at, pattern))
        return false;
    if (pattern->any_order == 0)
        return true;
    if (pattern->type >= VALUE_MAP)
        pattern->any_order = 2;
    return pattern->kind == PATTERN_AGGREGATE && pattern->parts.count % pattern->any_order == 0;
}

enum status pattern_parse(const char *line, struct pattern *pattern, struct error *err)
{
    *pattern = (struct pattern){0};
    if ((line[0] == '+' || line[0] == '-') && line[1] != '"') {
        pattern->kind = PATTERN_SCALAR;
        pattern->type = line[0] == '+' ? VALUE_SIMPLE : VALUE_ERROR;
        set_bare_text(pattern, slice_from_string(line + 1));
        return STATUS_OK;
    }
    const char *at = line;
    if (parse(&at, pattern) && at[strspn(at, " \t")] == '\0')
        return STATUS_OK;
    return error_set(err, STATUS_INVALID, "cannot read the pattern after \"%.*s\"",
                     (int)MIN_OF(at - line, 300), line);
}

void pattern_free(struct pattern *pattern)
{
    for (size_t i = 0; i < pattern->parts.count; i++)
        pattern_free(&pattern->parts.items[i]);
    VECTOR_FREE(&pattern->parts);
    buffer_free(&pattern->text);
}
