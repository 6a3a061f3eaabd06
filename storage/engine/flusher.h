/* Decides when the open batch is frozen, sees frozen ones through the commit lane, one at a time
 * and in order, and paces writers by how far that has got. */
#ifndef STORAGE_ENGINE_FLUSHER_H
#define STORAGE_ENGINE_FLUSHER_H

#include "storage/engine/engine.h"

struct flusher *flusher_create(struct store *store);
void flusher_destroy(struct flusher *flusher);

/* Oldest first. */
struct link *flusher_frozen_batches(const struct store *store);
struct batch *flusher_frozen_batch(const struct store *store, uint32_t epoch);

/* What memory allows a batch. */
static inline size_t flusher_batch_room(const struct store *store)
{
    return cache_row_limit(&store->cache) / 3;
}

/* The size at which a batch is flushed. At least two and a half of them fit in the cache. */
static inline size_t flusher_batch_size(const struct store *store)
{
    return MIN_OF(flusher_batch_room(store), store->batch_limit);
}

/* Writers pause before this, so it is true only within one large command or unit. Never
 * within a scan: a flush would let the rows that hide its version's stale ones be evicted. */
static inline bool flusher_must_spill(const struct store *store)
{
    size_t size = flusher_batch_room(store);
    return store->open->bytes > size + size / 4 && store->flusher != NULL &&
           store->scans_under_way == 0;
}

/* Waits for the batches before, then freezes the open one as provisional. */
MUST_CHECK enum status flusher_spill(struct store *store);

/* For a log that is being given up: no batch frozen so far will be committed by itself. */
void flusher_demote_frozen(struct store *store);

/* Commits `past` anew, as store_restore() says, but leaves the open tables as they are. */
MUST_CHECK enum status flusher_restore(struct store *store, const struct version *past,
                                       struct slice catalog, struct error *err);

/* Returns whether it wants another call at once. */
bool flusher_maintain(struct store *store);

/* Whether the last change is long past. */
bool flusher_is_idle(const struct store *store);

/* Bytes of changed rows since the store was opened. It may fall a little. */
uint64_t flusher_bytes_changed(const struct store *store);

void flusher_get_stats(const struct store *store, struct store_stats *stats);

#endif
