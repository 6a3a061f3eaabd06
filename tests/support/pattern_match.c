#include <fnmatch.h>

#include "tests/support/pattern.h"

static bool within(const struct pattern *pattern, long double number)
{
    return pattern->low <= number && number <= pattern->high;
}

static bool matches_number(const struct pattern *pattern, const struct value *value)
{
    struct slice text = value_text(value);
    char *end;
    long double number = strtold(text.data, &end);
    return text.size > 0 && end == text.data + text.size && within(pattern, number);
}

static bool matches_run(const struct pattern *parts, const struct value *items, size_t count,
                        struct variables *variables)
{
    for (size_t i = 0; i < count; i++) {
        if (!pattern_matches(&parts[i], &items[i], variables))
            return false;
    }
    return true;
}

/* Each run of parts takes the first free run of items that fits, so wildcards belong last. */
static bool matches_in_any_order(const struct pattern *pattern, const struct value *value,
                                 struct variables *variables)
{
    size_t stride = pattern->any_order;
    bool *taken = xcalloc(value->items.count + 1, sizeof *taken);
    bool found = true;
    for (size_t part = 0; found && part < pattern->parts.count; part += stride) {
        found = false;
        for (size_t item = 0; !found && item + stride <= value->items.count; item += stride) {
            found = !taken[item] && matches_run(&pattern->parts.items[part],
                                                &value->items.items[item], stride, variables);
            taken[item] |= found;
        }
    }
    free(taken);
    return found;
}

static bool matches_aggregate(const struct pattern *pattern, const struct value *value,
                              struct variables *variables)
{
    size_t count = pattern->parts.count;
    if (value->type != pattern->type || value->items.count < count ||
        (value->items.count > count && !pattern->is_open))
        return false;
    if (pattern->any_order != 0)
        return matches_in_any_order(pattern, value, variables);
    return matches_run(pattern->parts.items, value->items.items, count, variables);
}

/* Finds "name:value" to the end of its line, or "name=value" to the end of its word. */
static bool find_text_field(struct slice text, struct slice name, struct slice *found)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data; name.size > 0 && at + name.size < end; at++) {
        char sign = at[name.size];
        if ((at == text.data || strchr("\n ,:", at[-1]) != NULL) && (sign == ':' || sign == '=') &&
            memcmp(at, name.data, name.size) == 0) {
            const char *start = at + name.size + 1;
            *found = slice_of(start, strcspn(start, sign == ':' ? "\r\n" : "\r\n ,"));
            return true;
        }
    }
    return false;
}

static bool matches_field(const struct pattern *pattern, const struct value *value,
                          struct variables *variables)
{
    struct slice name = buffer_slice(&pattern->text);
    for (size_t i = 0; i + 1 < value->items.count; i += 2) {
        if (slice_equal(value_text(&value->items.items[i]), name))
            return pattern_matches(pattern->parts.items, &value->items.items[i + 1], variables);
    }
    struct slice text;
    if (!find_text_field(value_text(value), name, &text))
        return false;
    struct value field = {0};
    value_set(&field, VALUE_BULK, text);
    bool matches = pattern_matches(pattern->parts.items, &field, variables);
    value_free(&field);
    return matches;
}

static size_t count_matching_items(const struct pattern *pattern, const struct value *value,
                                   struct variables *variables)
{
    size_t count = 0;
    for (size_t i = 0; i < value->items.count; i++)
        count += pattern_matches(pattern->parts.items, &value->items.items[i], variables);
    return count;
}

static size_t count_matching_parts(const struct pattern *pattern, const struct value *value,
                                   struct variables *variables)
{
    size_t count = 0;
    for (size_t i = 0; i < pattern->parts.count; i++)
        count += pattern_matches(&pattern->parts.items[i], value, variables);
    return count;
}

/* It stops at the first that fails, so that the later ones capture nothing. */
static bool matches_all_parts(const struct pattern *pattern, const struct value *value,
                              struct variables *variables)
{
    for (size_t i = 0; i < pattern->parts.count; i++) {
        if (!pattern_matches(&pattern->parts.items[i], value, variables))
            return false;
    }
    return true;
}

bool pattern_matches(const struct pattern *pattern, const struct value *value,
                     struct variables *variables)
{
    struct slice text = value_text(value);
    struct slice wanted = buffer_slice(&pattern->text);
    bool has_text = !value_is_aggregate(value) && !value_is_null(value);
    bool is_error = value->type == VALUE_ERROR;
    switch (pattern->kind) {
    case PATTERN_ANY:
        return !is_error;
    case PATTERN_SCALAR:
        return value->type == pattern->type &&
               (pattern->is_open ? slice_starts_with(text, wanted) : slice_equal(text, wanted));
    case PATTERN_AGGREGATE:
        return matches_aggregate(pattern, value, variables);
    case PATTERN_RANGE:
        return value->type == VALUE_INTEGER && matches_number(pattern, value);
    case PATTERN_NUMBER:
        return matches_number(pattern, value);
    case PATTERN_SIZE:
        if (has_text)
            return !is_error && within(pattern, text.size);
        return value_is_aggregate(value) &&
               within(pattern, value->items.count >> (value->type >= VALUE_MAP));
    case PATTERN_CONTAINS:
        return has_text && memmem(text.data, text.size, wanted.data, wanted.size) != NULL;
    case PATTERN_GLOB:
        return has_text && fnmatch(wanted.data, text.data, 0) == 0;
    case PATTERN_CAPTURE:
        if (has_text && !is_error)
            variables_set(variables, wanted.data, text);
        return has_text && !is_error;
    case PATTERN_FIELD:
        return matches_field(pattern, value, variables);
    case PATTERN_NOT:
        return !is_error && count_matching_parts(pattern, value, variables) == 0;
    case PATTERN_EACH:
        return value_is_aggregate(value) &&
               count_matching_items(pattern, value, variables) == value->items.count;
    case PATTERN_HAS:
        return count_matching_items(pattern, value, variables) > 0;
    case PATTERN_EITHER:
        return count_matching_parts(pattern, value, variables) > 0;
    case PATTERN_ALL:
        return matches_all_parts(pattern, value, variables);
    }
    return false;
}
