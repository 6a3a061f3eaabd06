/* The items of a sorted set's tree. Private to the zset*.c files.
 * Format: docs/file-format.md, "Sorted sets". */
#ifndef KVD_TYPES_ZSET_ITEMS_H
#define KVD_TYPES_ZSET_ITEMS_H

#include <math.h>

#include "kvd/types/hashed_key.h"
#include "kvd/types/zset.h"

/* Stored in rows: never renumber. */
enum zset_encoding {
    ZSET_SMALL,
    ZSET_INDEXED,
};

#define DOUBLE_SIGN_BIT ((uint64_t)1 << 63)

static inline uint64_t double_to_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Below UINT64_MAX, even for infinity. */
static inline uint64_t score_to_ordinal(double score)
{
    uint64_t bits = double_to_bits(score);
    return score < 0 ? ~bits : bits | DOUBLE_SIGN_BIT;
}

static inline double score_from_ordinal(uint64_t ordinal)
{
    return double_from_bits((ordinal & DOUBLE_SIGN_BIT) != 0 ? ordinal ^ DOUBLE_SIGN_BIT
                                                             : ~ordinal);
}

static inline struct slice zset_ordered_prefix(char to[ZSET_ORDERED_PREFIX_SIZE], uint64_t ordinal)
{
    to[0] = (char)HASHED_KEY_FREE_PREFIX;
    store_be64(to + 1, ordinal);
    return slice_of(to, ZSET_ORDERED_PREFIX_SIZE);
}

static inline void zset_ordered_key(struct prefixed_key *key, uint64_t ordinal, struct slice member)
{
    char prefix[ZSET_ORDERED_PREFIX_SIZE];
    prefixed_key_make(key, zset_ordered_prefix(prefix, ordinal), member);
}

static inline struct zset_item zset_decode_ordered(const struct zset *zset, struct tree_item item)
{
    bool minus_zero = item.value.size != 0 && (zset->keeps_minus_zero || zset_is_indexed(zset));
    return (struct zset_item){
        .member = slice_after(item.key, ZSET_ORDERED_PREFIX_SIZE),
        .score = minus_zero ? -0.0 : score_from_ordinal(load_be64(item.key.data + 1)),
    };
}

static inline double zset_decode_index_value(struct slice value)
{
    return double_from_bits(load_le64(value.data));
}

#endif
