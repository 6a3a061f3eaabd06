/* Reading a sorted set in order: ranks, walks and scans. */
#include "kvd/types/zset.h"
#include "kvd/types/zset_items.h"

static uint64_t index_count(const struct zset *zset)
{
    return tree_count(&zset->tree) - zset_count(zset);
}

/* How many members sort before this one, which need not exist. */
static enum status count_before(struct zset *zset, uint64_t ordinal, struct slice member,
                                bool or_equal, uint64_t *count)
{
    struct prefixed_key key;
    zset_ordered_key(&key, ordinal, member);
    struct tree_item found;
    enum status st = or_equal ? tree_find(&zset->tree, key.bytes, &found, count) : STATUS_NOT_FOUND;
    if (st == STATUS_OK)
        ++*count;
    else if (st == STATUS_NOT_FOUND)
        st = tree_rank(&zset->tree, key.bytes, count);
    if (st == STATUS_OK)
        *count -= index_count(zset);
    prefixed_key_free(&key);
    return st;
}

enum status zset_rank(struct zset *zset, struct zset_item item, uint64_t *rank)
{
    return count_before(zset, score_to_ordinal(item.score), item.member, false, rank);
}

enum status zset_count_below_score(struct zset *zset, double score, bool or_equal, uint64_t *count)
{
    if (score == (or_equal ? INFINITY : -INFINITY)) {
        *count = or_equal ? zset_count(zset) : 0;
        return STATUS_OK;
    }
    return count_before(zset, score_to_ordinal(score) + (or_equal ? 1 : 0), SLICE(""), false,
                        count);
}

static enum status bisect_members(struct zset *zset, struct slice member, bool or_equal,
                                  uint64_t *count)
{
    uint64_t low = 0;
    uint64_t high = zset_count(zset);
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct zset_item item;
        enum status st = zset_at(zset, middle, &item);
        if (st != STATUS_OK)
            return st;
        int order = slice_compare(item.member, member);
        if (order < 0 || (order == 0 && or_equal))
            low = middle + 1;
        else
            high = middle;
    }
    *count = low;
    return STATUS_OK;
}

enum status zset_count_below_member(struct zset *zset, struct slice member, bool or_equal,
                                    uint64_t *count)
{
    *count = 0;
    if (zset_count(zset) == 0)
        return STATUS_OK;

    struct zset_item lowest;
    struct zset_item highest;
    enum status st = zset_at(zset, 0, &lowest);
    if (st == STATUS_OK)
        st = zset_at(zset, zset_count(zset) - 1, &highest);
    if (st != STATUS_OK)
        return st;
    if (lowest.score != highest.score)
        return bisect_members(zset, member, or_equal, count);
    return count_before(zset, score_to_ordinal(lowest.score), member, or_equal, count);
}

struct zset_cursor zset_walk(struct zset *zset, struct zset_span span, bool backward)
{
    uint64_t start = backward && span.count != 0 ? span.first + span.count - 1 : span.first;
    return (struct zset_cursor){
        zset, tree_walk(&zset->tree, index_count(zset) + start, span.count, backward)};
}

struct zset_cursor zset_walk_all(struct zset *zset)
{
    return zset_walk(zset, (struct zset_span){0, zset_count(zset)}, false);
}

enum status zset_next(struct zset_cursor *cursor, struct zset_item *item)
{
    struct tree_item stored;
    enum status st = tree_next(&cursor->items, &stored);
    if (st == STATUS_OK)
        *item = zset_decode_ordered(cursor->zset, stored);
    return st;
}

static enum status visit_all(struct zset *zset, zset_visitor visit, void *context)
{
    struct zset_cursor cursor = zset_walk_all(zset);
    struct zset_item item;
    enum status st;
    while ((st = zset_next(&cursor, &item)) == STATUS_OK)
        visit(context, item);
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}

enum status zset_scan(struct zset *zset, uint64_t *cursor, uint64_t count, zset_visitor visit,
                      void *context)
{
    if (!zset_is_indexed(zset)) {
        *cursor = 0;
        return visit_all(zset, visit, context);
    }

    struct scan_step step;
    enum status st = hashed_scan(&zset->tree, index_count(zset), *cursor, count, &step);
    if (st != STATUS_OK)
        return st;
    *cursor = step.next_cursor;

    struct tree_cursor index = tree_walk(&zset->tree, step.rank, step.count, false);
    struct tree_item item;
    while ((st = tree_next(&index, &item)) == STATUS_OK)
        visit(context,
              (struct zset_item){hashed_key_name(item.key), zset_decode_index_value(item.value)});
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}
