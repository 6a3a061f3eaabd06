/* Scanning a table. Digests are uniform, so a range that holds about the wanted number of rows can
 * be computed. Its rows are then those of each partition, and the changed ones in the cache:
 * nothing is sorted. */
#include "storage/engine/engine.h"
#include "storage/read/walk.h"

#define POSITION_SHIFT (64 - SCAN_POSITION_BITS)
#define POSITION_END ((uint64_t)1 << SCAN_POSITION_BITS)

struct scan {
    struct table *table;
    struct view *view;
    const struct view_table *stored;
    uint32_t flushed_epoch; /* of that view */
    bool has_changes;

    struct digest_range range;
    row_visitor visit;
    void *context;
    struct walk walk;
    cached_row_list changed;
    uint64_t visited;
};

static bool is_shadowed(const struct scan *scan, struct digest digest)
{
    const struct cached_row *cached =
        scan->has_changes ? row_index_find(&scan->table->shelf.index, digest) : NULL;
    return cached != NULL && cached->epoch > scan->flushed_epoch;
}

static enum status visit_stored(void *context, struct digest digest, const struct row *row)
{
    struct scan *scan = context;
    if (is_shadowed(scan, digest))
        return STATUS_OK;
    scan->visited++;
    return scan->visit(scan->context, row);
}

static void fetch_stalled(void *context, const struct window *window)
{
    fetch_extent(((struct scan *)context)->table->store, window->file, window->last_read);
}

static bool gather_changed(void *context, struct cached_row *cached)
{
    struct scan *scan = context;
    if (cached->epoch > scan->flushed_epoch && cached->tag != 0)
        VECTOR_PUSH(&scan->changed, cached);
    return true;
}

/* Gathered first: a visitor that sheds pages evicts rows too, which moves others in the index. */
static enum status scan_changed(struct scan *scan)
{
    scan->changed.count = 0;
    row_index_visit(&scan->table->shelf.index, scan->range.first.high, scan->range.last.high,
                    gather_changed, scan);
    enum status st = STATUS_OK;
    for (size_t i = 0; i < scan->changed.count && st == STATUS_OK; i++) {
        struct row row = cached_row_view(scan->changed.items[i]);
        scan->visited++;
        st = scan->visit(scan->context, &row);
    }
    return st;
}

static enum status scan_range(struct scan *scan, uint64_t from, uint64_t to)
{
    scan->range = (struct digest_range){{from << POSITION_SHIFT, 0},
                                        {(to << POSITION_SHIFT) - 1, UINT32_MAX}};

    /* After a read that must wait, go on, so that all partitions' reads are under way together. */
    bool waiting = false;
    for (size_t i = 0; scan->stored != NULL && i < scan->stored->partition_count; i++) {
        enum status st = walk_partition(&scan->walk, &scan->stored->partitions[i], scan->range,
                                        &scan->table->store->error);
        if (st != STATUS_OK && st != STATUS_WAIT)
            return st;
        waiting |= st == STATUS_WAIT;
    }
    if (waiting)
        return STATUS_WAIT;
    return scan->has_changes ? scan_changed(scan) : STATUS_OK;
}

enum status table_scan(struct table *table, uint64_t *position, uint64_t count, row_visitor visit,
                       void *context)
{
    struct store *store = table->store;
    struct scan scan = {
        .table = table,
        .view = view_ref(store->view),
        .stored = table->stored,
        .flushed_epoch = store->cache.flushed_epoch,
        .has_changes = link_is_linked(&table->changes),
        .visit = visit,
        .context = context,
        .walk = {&store->secret, visit_stored, store->waiter != NULL ? fetch_stalled : NULL,
                 .context = &scan},
    };
    /* Logs are read whatever they hide, and the estimate of them may be far too low. */
    uint64_t rows =
        MAX_OF(table_estimate(table).rows, table->stored != NULL ? table->stored->log_rows / 4 : 0);
    uint64_t width = count >= rows ? POSITION_END : (POSITION_END / rows + 1) * MAX_OF(count, 1U);

    enum status st = STATUS_OK;
    uint64_t from = *position;
    store->scans_under_way++;
    for (; from < POSITION_END && scan.visited == 0 && st == STATUS_OK; width *= 2) {
        uint64_t to = from + MIN_OF(width, POSITION_END - from);
        st = scan_range(&scan, from, to);
        from = to;
    }
    store->scans_under_way--;
    if (st == STATUS_OK)
        *position = from < POSITION_END ? from : 0;
    VECTOR_FREE(&scan.changed);
    walk_free(&scan.walk);
    store_retire_view(store, scan.view);
    return st;
}
