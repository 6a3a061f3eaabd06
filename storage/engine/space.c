/* How much disk the store takes, and may take. */
#include "storage/engine/compactor.h"
#include "storage/engine/flusher.h"

enum {
    VOLUME_CHECK_INTERVAL_MS = 100,

    /* Under a limit, a batch and its log, and a segment, are at most these fractions of it. */
    BATCHES_PER_LIMIT = 16,
    SEGMENTS_PER_LIMIT = 32,
    SMALLEST_SHARE = 32 * 1024,
};

static uint64_t space_used(const struct store *store)
{
    const struct version_facts *facts = &store->view->version->facts;
    uint64_t unflushed = wal_is_on(store->wal) ? wal_position(store->wal) - facts->log_position
                                               : store->cache.unflushed_bytes;
    return store->view->totals.file_bytes + unflushed;
}

/* Keeps back room for the log, one flush and one step of compaction, so that deletes still work. */
static void measure_volume(struct store *store)
{
    struct fs *fs = store->folder.fs;
    struct disk_space disk;
    /* A volume that will not say is taken to have room. */
    if (fs->space(fs, store->folder.path, &disk) != 0 || disk.total == 0)
        disk = (struct disk_space){INT64_MAX, INT64_MAX};
    uint64_t reserve = MIN_OF((uint64_t)256 * MIB, disk.total / 8) + store->cache.unflushed_bytes;
    uint64_t ours = space_used(store) + disk.free;
    store->volume_free = disk.free;
    store->volume_limit = ours - MIN_OF(reserve, ours);
    store->volume_checked_at = store->now;
}

void space_maintain(struct store *store, bool measure)
{
    if (measure || store->now - store->volume_checked_at >= VOLUME_CHECK_INTERVAL_MS)
        measure_volume(store);
    struct store_space *space = &store->space;
    space->used = space_used(store);
    space->live = view_live_bytes(&store->view->totals);
    space->limit = store->disk_limit != 0 ? MIN_OF(store->disk_limit, store->volume_limit)
                                          : store->volume_limit;

    store->batch_limit = MAX_OF(space->limit / BATCHES_PER_LIMIT, (uint64_t)SMALLEST_SHARE);
    uint64_t segment_limit = MAX_OF(space->limit / SEGMENTS_PER_LIMIT, (uint64_t)SMALLEST_SHARE);
    atomic_store_explicit(&store->supply.segment_size,
                          MIN_OF(store->options.segment_size, segment_limit), memory_order_relaxed);
}

void store_set_disk_limit(struct store *store, uint64_t limit)
{
    store->disk_limit = limit;
    space_maintain(store, false);
}

struct store_space store_get_space(const struct store *store)
{
    return store->space;
}

bool store_has_room(const struct store *store)
{
    return store->space.used < store->space.limit;
}

bool store_is_making_room(const struct store *store)
{
    const struct store_space *space = &store->space;
    bool unflushed = store->open->change_count > 0 || link_is_linked(flusher_frozen_batches(store));
    return space->live < space->limit - space->limit / 16 && store_flush_failure(store) == NULL &&
           (unflushed || compactor_is_running(store));
}
