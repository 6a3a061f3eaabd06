/* Counts latencies in buckets that are at most 1/64 of their value wide. Zero it to start. */
#ifndef TOOLS_BENCH_LOAD_HISTOGRAM_H
#define TOOLS_BENCH_LOAD_HISTOGRAM_H

#include <stdint.h>

enum {
    HISTOGRAM_PRECISION_BITS = 6,
    HISTOGRAM_BUCKETS = (65 - HISTOGRAM_PRECISION_BITS) << HISTOGRAM_PRECISION_BITS,
};

struct histogram {
    uint64_t total;
    uint64_t counts[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times);

/* A value that `share` (0 to 1) of those added do not exceed: the top of its bucket. */
uint64_t histogram_quantile(const struct histogram *histogram, double share);

#endif
