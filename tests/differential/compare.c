#include "tests/differential/compare.h"

#include <math.h>

struct tolerance {
    enum mode mode;
    bool old_redis;
};

static bool is_float(const struct value *value)
{
    struct slice text = value_text(value);
    char *end;
    (void)strtod(text.data, &end);
    return text.size > 0 && end == text.data + text.size;
}

static bool is_zero(const struct value *value)
{
    return slice_is(value_text(value), "0") || slice_is(value_text(value), "-0");
}

static bool agree_but_for_age(const struct value *redis, const struct value *kvd)
{
    if (redis->type == VALUE_ERROR) {
        struct slice text = value_text(redis);
        return slice_starts_with(value_text(kvd), slice_head(text, strcspn(text.data, " ") + 1));
    }
    if ((redis->type != VALUE_BULK && redis->type != VALUE_DOUBLE) || !is_float(redis) ||
        !is_float(kvd))
        return false;
    return fabs(value_double(redis) - value_double(kvd)) <= 1e-15 * fabs(value_double(redis));
}

/* How far two integers may differ at `index` of the aggregate `parent`, which may be NULL. */
static int64_t slack(enum mode mode, const struct value *parent, size_t index, int64_t number)
{
    const int64_t smallest_time = 1000000000000;
    struct slice label = index > 0 ? value_text(&parent->items.items[index - 1]) : SLICE("");
    switch (mode) {
    case MODE_SECONDS:
        return CLOCK_SKEW_MS / 1000;
    case MODE_MILLISECONDS:
        return CLOCK_SKEW_MS;
    case MODE_PENDING:
        return index == 2 ? CLOCK_SKEW_MS : 0;
    case MODE_STREAM_INFO:
        if (slice_is(label, "idle") || slice_is(label, "inactive") || number >= smallest_time)
            return CLOCK_SKEW_MS;
        return 0;
    default:
        return 0;
    }
}

/* The first two describe Redis's memory. RDB version 10 has no room for the third. */
static bool is_private_field(const struct value *label)
{
    return slice_is(value_text(label), "radix-tree-keys") ||
           slice_is(value_text(label), "radix-tree-nodes") ||
           slice_is(value_text(label), "active-time");
}

static bool agree(struct tolerance tolerance, const struct value *redis, const struct value *kvd,
                  const struct value *parent, size_t index)
{
    if (redis->type != kvd->type || redis->items.count != kvd->items.count)
        return false;
    for (size_t i = 0; i < redis->items.count; i++) {
        if (!agree(tolerance, &redis->items.items[i], &kvd->items.items[i], redis, i))
            return false;
    }
    if (slice_equal(value_text(redis), value_text(kvd)))
        return true;
    if (tolerance.mode == MODE_UNSIGNED_ZERO && is_zero(redis) && is_zero(kvd))
        return true;
    if (redis->type != VALUE_INTEGER)
        return tolerance.old_redis && agree_but_for_age(redis, kvd);
    if (tolerance.mode == MODE_STREAM_INFO && index > 0 &&
        is_private_field(&parent->items.items[index - 1]))
        return true;
    int64_t a = value_integer(redis);
    int64_t b = value_integer(kvd);
    return a >= 0 && b >= 0 && llabs(a - b) <= slack(tolerance.mode, parent, index, a);
}

bool replies_agree(enum mode mode, bool old_redis, struct value *redis, struct value *kvd)
{
    if (mode == MODE_TYPE && redis->type != VALUE_ERROR)
        return redis->type == kvd->type && redis->items.count == kvd->items.count;
    if (mode == MODE_UNORDERED || mode == MODE_UNORDERED_PAIRS) {
        size_t stride = mode == MODE_UNORDERED ? 1 : 2;
        value_sort(redis, stride);
        value_sort(kvd, stride);
    }
    return agree((struct tolerance){mode, old_redis}, redis, kvd, NULL, 0);
}

struct leaves {
    const struct value **items;
    size_t count;
    size_t capacity;
};

static void collect_leaves(const struct value *value, struct leaves *leaves)
{
    for (size_t i = 0; i < value->items.count; i++)
        collect_leaves(&value->items.items[i], leaves);
    if (!value_is_aggregate(value) && !value_is_null(value))
        VECTOR_PUSH(leaves, value);
}

bool is_drawn_from(const struct value *reply, const struct value *population, struct draw draw,
                   bool old_redis)
{
    struct leaves drawn = {0};
    struct leaves all = {0};
    collect_leaves(reply, &drawn);
    collect_leaves(population, &all);
    bool *taken = xcalloc(all.count + 1, sizeof *taken);
    bool fits = true;
    for (size_t i = 0; fits && i < drawn.count; i += draw.with_values ? 2 : 1) {
        size_t at = 0;
        while (at < all.count && value_compare(drawn.items[i], all.items[at]) != 0)
            at += draw.paired ? 2 : 1;
        fits = at < all.count && !(draw.distinct && taken[at]);
        if (fits)
            taken[at] = true;
        if (fits && draw.with_values)
            fits = i + 1 < drawn.count && at + 1 < all.count &&
                   agree((struct tolerance){MODE_EXACT, old_redis}, all.items[at + 1],
                         drawn.items[i + 1], NULL, 0);
    }
    free(taken);
    VECTOR_FREE(&all);
    VECTOR_FREE(&drawn);
    return fits;
}
