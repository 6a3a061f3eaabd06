/* What the requests of a batch will probably read. A key's slot, its row, and the nodes on the way
 * to an element are each a wait for memory, which a batch can have under way together. */
#ifndef KVD_EXECUTE_FORECAST_H
#define KVD_EXECUTE_FORECAST_H

#include "kvd/execute/executor.h"

enum {
    BATCH_SIZE = 64
};

struct forecast {
    struct row_key key;   /* its first, if it has one in a fixed place; else bytes.data is NULL */
    struct slice element; /* the field or member that it names; else data is NULL */
    struct slice score;   /* a new one for that member; else data is NULL */
    struct tree_hints hints;
};

void forecast_make(struct forecast *forecast, const struct store *store,
                   const struct invocation *invocation);

/* Warms the processor's cache, for at most BATCH_SIZE requests. */
void forecasts_prefetch(struct forecast *batch, size_t count, struct db *db);

/* Spares the request that runs next the work that has been done for it. */
static inline void forecast_hand_over(const struct forecast *forecast, struct keyspace *keyspace)
{
    keyspace->hashed = forecast->key;
    keyspace->hints = forecast->hints;
}

/* Starts reading the element's page, if it is only on disk and there is a waiter. */
void forecast_fetch_element(const struct forecast *forecast, struct db *db);

#endif
