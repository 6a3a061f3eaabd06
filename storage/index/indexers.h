/* The indexers that new segments are written with. Any thread may take the current set, which is
 * immutable and lasts for as long as it is held. */
#ifndef STORAGE_INDEX_INDEXERS_H
#define STORAGE_INDEX_INDEXERS_H

#include <pthread.h>
#include <stdatomic.h>

#include "storage/index/indexer.h"

struct indexer_set {
    atomic_uint references;
    size_t count;
    struct indexer *items[];
};

void indexer_set_unref(struct indexer_set *set);

struct indexers {
    pthread_mutex_t lock;
    struct indexer_set *current;
};

void indexers_init(struct indexers *indexers);
void indexers_free(struct indexers *indexers);

/* Takes over the indexers, but not their array. */
void indexers_replace(struct indexers *indexers, struct indexer *const *items, size_t count);

/* The caller gets a reference. */
struct indexer_set *indexers_take(struct indexers *indexers);

#endif
