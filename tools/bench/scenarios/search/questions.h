/* The questions about products that the scenario times, and the two ways of asking them. Replies
 * are checked as they arrive. Failures stick, as in server.h. */
#ifndef TOOLS_BENCH_SCENARIOS_SEARCH_QUESTIONS_H
#define TOOLS_BENCH_SCENARIOS_SEARCH_QUESTIONS_H

#include "tools/bench/rig/server.h"
#include "tools/bench/workloads/products.h"

#define INDEX_NAME "products"

enum filter {
    FILTER_ONE_BRAND, /* 0.1% of the products */
    FILTER_CHEAP,     /* 10% */
    FILTER_COUNT,
};

enum question_kind {
    ASK_COUNT,
    ASK_ROWS, /* every match, with its stock */
    ASK_SUMS, /* of all products' prices, by region */
};

struct question {
    const char *row;
    const char *subject;
    enum question_kind kind;
    enum filter filter;
};

struct answers {
    uint64_t counts[FILTER_COUNT];
    uint64_t sums[PRODUCT_REGIONS];
};

struct answers answers_for(uint32_t product_count);

void ask_the_index(struct server *server, const struct question *question,
                   const struct answers *right);

/* One pass of SCAN and HMGET, which is what any of the questions takes without an index. */
void ask_by_scanning(struct server *server, const struct answers *right);

#endif
