#include "kvd/types/hyperloglog_sketch.h"

#include <math.h>

#include "base/bytes.h"

enum {
    RANKED_BITS = 64 - HLL_INDEX_BITS
};

/* Austin Appleby's MurmurHash64A, with the seed that the format fixes. */
static uint64_t murmur_hash(struct slice bytes)
{
    const uint64_t seed = 0xadc83b19, multiplier = 0xc6a4a7935bd1e995U;
    const unsigned shift = 47;

    uint64_t hash = seed ^ (bytes.size * multiplier);
    for (; bytes.size >= sizeof(uint64_t); bytes = slice_after(bytes, sizeof(uint64_t))) {
        uint64_t word = load_le64(bytes.data) * multiplier;
        hash = (hash ^ ((word ^ (word >> shift)) * multiplier)) * multiplier;
    }
    if (bytes.size != 0) {
        char tail[sizeof(uint64_t)] = {0};
        slice_copy(tail, bytes);
        hash = (hash ^ load_le64(tail)) * multiplier;
    }
    hash = (hash ^ (hash >> shift)) * multiplier;
    return hash ^ (hash >> shift);
}

struct hll_offer hll_offer_of(struct slice element)
{
    uint64_t hash = murmur_hash(element);
    int zeros = __builtin_ctzll(hash >> HLL_INDEX_BITS | (uint64_t)1 << RANKED_BITS);
    return (struct hll_offer){hash % HLL_REGISTERS, (uint8_t)(zeros + 1)};
}

/* The estimator is the improved raw one of Otmar Ertl's "New cardinality estimation algorithms for
 * HyperLogLog sketches". Its two series, summed until they stand still, correct for the share of
 * registers that are empty (sigma) and for the share that are not yet full (tau). */
static double sigma(double share)
{
    if (share == 1)
        return INFINITY;
    double sum = share, before, weight = 1;
    do {
        before = sum;
        share *= share;
        sum += share * weight;
        weight *= 2;
    } while (sum != before);
    return sum;
}

static double tau(double share)
{
    if (share == 0 || share == 1)
        return 0;
    double sum = 1 - share, before, weight = 1;
    do {
        before = sum;
        share = sqrt(share);
        weight /= 2;
        sum -= (1 - share) * (1 - share) * weight;
    } while (sum != before);
    return sum / 3;
}

int64_t hll_sketch_estimate(const struct hll_sketch *sketch)
{
    uint32_t histogram[HLL_RANK_MASK + 1] = {0};
    for (size_t i = 0; i < HLL_REGISTERS; i++)
        histogram[sketch->ranks[i]]++;

    const double registers = HLL_REGISTERS, alpha = 0.5 / M_LN2;
    double sum = registers * tau(1 - histogram[RANKED_BITS + 1] / registers);
    for (size_t rank = RANKED_BITS; rank > 0; rank--)
        sum = (sum + histogram[rank]) / 2;
    sum += registers * sigma(histogram[0] / registers);

    /* Registers written by hand can make the quotient as large as they like. */
    double estimate = sum > 0 ? alpha * registers * registers / sum : INFINITY;
    return estimate < 0x1p63 ? llround(estimate) : INT64_MAX;
}
