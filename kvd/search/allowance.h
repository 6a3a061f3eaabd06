/* The memory that a query may take for what grows with its answer. Queries that run at the same
 * time draw on one pool. */
#ifndef KVD_SEARCH_ALLOWANCE_H
#define KVD_SEARCH_ALLOWANCE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct allowance {
    atomic_size_t *pool; /* what all have taken */
    size_t limit;        /* on that */
    size_t taken;
    bool exceeded; /* it stays set, and the query should end soon */
};

static inline void allowance_take(struct allowance *allowance, size_t bytes)
{
    allowance->taken += bytes;
    allowance->exceeded |= atomic_fetch_add(allowance->pool, bytes) + bytes > allowance->limit;
}

static inline void allowance_give_back(struct allowance *allowance, size_t bytes)
{
    allowance->taken -= bytes;
    atomic_fetch_sub(allowance->pool, bytes);
}

#endif
