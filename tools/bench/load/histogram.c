#include "tools/bench/load/histogram.h"

enum {
    BUCKETS_PER_DOUBLING = 1 << HISTOGRAM_PRECISION_BITS
};

static unsigned bucket_of(uint64_t value)
{
    if (value < BUCKETS_PER_DOUBLING)
        return (unsigned)value;
    unsigned shift = 63 - HISTOGRAM_PRECISION_BITS - (unsigned)__builtin_clzll(value);
    return shift * BUCKETS_PER_DOUBLING + (unsigned)(value >> shift);
}

static uint64_t top_of(unsigned bucket)
{
    if (bucket < BUCKETS_PER_DOUBLING)
        return bucket;
    unsigned shift = bucket / BUCKETS_PER_DOUBLING - 1;
    uint64_t leading_bits = bucket - shift * BUCKETS_PER_DOUBLING;
    return ((leading_bits + 1) << shift) - 1;
}

void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times)
{
    histogram->counts[bucket_of(value)] += times;
    histogram->total += times;
}

uint64_t histogram_quantile(const struct histogram *histogram, double share)
{
    uint64_t seen = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        seen += histogram->counts[bucket];
        if (seen > 0 && (double)seen >= share * (double)histogram->total)
            return top_of(bucket);
    }
    return 0;
}
