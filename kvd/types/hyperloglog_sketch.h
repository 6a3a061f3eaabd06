/* The mathematics of a HyperLogLog, with Redis's parameters: an element's hash picks a register and
 * offers it a rank, and the register keeps the highest. */
#ifndef KVD_TYPES_HYPERLOGLOG_SKETCH_H
#define KVD_TYPES_HYPERLOGLOG_SKETCH_H

#include <stdint.h>

#include "base/slice.h"

enum {
    HLL_INDEX_BITS = 14,
    HLL_REGISTERS = 1 << HLL_INDEX_BITS,
    HLL_RANK_BITS = 6,
    HLL_RANK_MASK = (1 << HLL_RANK_BITS) - 1,
};

/* A zeroed one is empty. No rank is above HLL_RANK_MASK. */
struct hll_sketch {
    uint8_t ranks[HLL_REGISTERS];
};

struct hll_offer {
    uint32_t index;
    uint8_t rank; /* never 0 */
};

struct hll_offer hll_offer_of(struct slice element);

static inline void hll_sketch_raise(struct hll_sketch *sketch, uint32_t index, uint8_t rank)
{
    sketch->ranks[index] = rank > sketch->ranks[index] ? rank : sketch->ranks[index];
}

/* The number of distinct elements, with a standard error of 0.81%. Never negative. */
int64_t hll_sketch_estimate(const struct hll_sketch *sketch);

#endif
