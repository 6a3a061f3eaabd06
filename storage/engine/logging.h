/* The store's use of its log: replay, the sync policy, and what to do when the log fails. */
#ifndef STORAGE_ENGINE_LOGGING_H
#define STORAGE_ENGINE_LOGGING_H

#include "storage/engine/engine.h"

struct syncer *syncer_create(struct store *store);
void syncer_destroy(struct syncer *syncer);

/* Starts a background sync if one is due. */
void syncer_maintain(struct store *store);

#endif
