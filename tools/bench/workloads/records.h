/* Numbered records that are written and read by key, and what each must hold.
 *
 * In random order a key belongs to one connection, so the order of its writes is known. */
#ifndef TOOLS_BENCH_WORKLOADS_RECORDS_H
#define TOOLS_BENCH_WORKLOADS_RECORDS_H

#include "base/random.h"
#include "tools/bench/load/load.h"
#include "tools/bench/workloads/text.h"

/* The name of the hash or the sorted set. */
#define RECORDS_COLLECTION "big"

enum {
    WIDE_HASH_FIELDS = 64
};

enum layout {
    LAYOUT_STRINGS,     /* SET and GET */
    LAYOUT_COUNTERS,    /* INCR and GET */
    LAYOUT_HASH,        /* HSET and HGET */
    LAYOUT_WIDE_HASHES, /* the same, on hashes of WIDE_HASH_FIELDS records each */
    LAYOUT_SORTED_SET,  /* ZADD and ZSCORE; a record's value is its member, and its score changes */
};

enum order {
    ORDER_ASCENDING, /* request n is for key n */
    ORDER_RANDOM,    /* needs all LOAD_CONNECTIONS */
};

struct records {
    enum layout layout;
    struct text text;
    uint32_t count;        /* a multiple of LOAD_CONNECTIONS */
    uint32_t *generations; /* by key: of the last acknowledged write, or the count; 0 if absent */
    uint32_t last_generation;
    enum order order;
    struct random random;
};

void records_init(struct records *records, enum layout layout, struct text text, uint32_t count);
void records_copy(struct records *copy, const struct records *records);
void records_free(struct records *records);

/* The order last asked for holds for all workloads of the records. Reads expect no absent key. */
struct workload records_writes(struct records *records, enum order order);
struct workload records_reads(struct records *records, enum order order);

/* One request for each record. */
struct load_plan records_pass(const struct records *records);

#endif
