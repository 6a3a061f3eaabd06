/* Scanning a table. Digests are uniform, so a range that holds about the wanted number of rows can
 * be computed. Its rows are then the live ones of each rowset, taken in turn, and the changed ones
 * in the cache: nothing is merged or sorted. */
#include "storage/engine/engine.h"

#define POSITION_SHIFT (64 - SCAN_POSITION_BITS)
#define POSITION_END ((uint64_t)1 << SCAN_POSITION_BITS)

struct scan {
    struct table *table;
    struct view *view;
    const struct view_table *stored;
    uint32_t flushed_epoch; /* of that view */
    bool has_changes;

    struct digest first, last;
    row_visitor visit;
    void *context;
    struct row_reader reader;
    cached_row_list changed;
    uint64_t visited;
};

static bool is_shadowed(const struct scan *scan, struct digest digest)
{
    const struct cached_row *cached =
        scan->has_changes ? row_index_find(&scan->table->shelf.index, digest) : NULL;
    return cached != NULL && cached->epoch > scan->flushed_epoch;
}

static enum status scan_segment(struct scan *scan, const struct view_segment *stored)
{
    struct store *store = scan->table->store;
    struct row_range range = segment_rows_between(stored->segment, scan->first, scan->last);
    if (range.first < range.end)
        row_reader_start(&scan->reader, stored->segment, range.end);
    for (uint32_t number = range.first; number < range.end; number++) {
        if (bitmap_has(stored->dead, number))
            continue;
        struct row row;
        enum status st = row_reader_get(&scan->reader, number, &row, &store->error);
        if (st == STATUS_WAIT)
            fetch_extent(store, stored->segment->file, scan->reader.window.last_read);
        if (st != STATUS_OK)
            return st;

        struct digest digest = digest_of(&store->secret, row.key);
        if (digest_less(digest, scan->first) || digest_less(scan->last, digest) ||
            is_shadowed(scan, digest))
            continue;
        scan->visited++;
        st = scan->visit(scan->context, &row);
        if (st != STATUS_OK)
            return st;
    }
    return STATUS_OK;
}

static enum status scan_rowset(struct scan *scan, const struct view_rowset *rowset)
{
    for (size_t i = view_rowset_seek(rowset, scan->first); i < rowset->segment_count; i++) {
        enum status st = scan_segment(scan, &rowset->segments[i]);
        if (st != STATUS_OK || !digest_less(rowset->segments[i].last, scan->last))
            return st;
    }
    return STATUS_OK;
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
    row_index_visit(&scan->table->shelf.index, scan->first.high, scan->last.high, gather_changed,
                    scan);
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
    scan->first = (struct digest){from << POSITION_SHIFT, 0};
    scan->last = (struct digest){(to << POSITION_SHIFT) - 1, UINT32_MAX};

    /* After a read that must wait, go on, so that all rowsets' reads are under way together. */
    bool waiting = false;
    for (size_t i = 0; scan->stored != NULL && i < scan->stored->rowset_count; i++) {
        enum status st = scan_rowset(scan, &scan->stored->rowsets[i]);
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
        .reader.window.read_ahead = 256 * KIB,
        .reader.window.mode = store->waiter != NULL ? READ_CACHED : READ_BLOCKING,
    };
    uint64_t rows = table_estimate(table).rows;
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
    row_reader_free(&scan.reader);
    store_retire_view(store, scan.view);
    return st;
}
