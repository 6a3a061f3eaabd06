/* The keys that changed between two versions. */
#include "storage/engine/scan.h"
#include "storage/history.h"
#include "storage/modes/ledger.h"

enum {
    MAX_KEYS_PER_CALL = 256 * 1024
};

struct change_scan {
    struct stride stride;
    struct walk walk;
    void (*visit)(void *context, struct slice key);
    void *context;

    /* Either the ledger's logs, or two whole tables. */
    struct view_runs logs;
    const struct view_table *tables[2];
    digest_list seen; /* in the first table */
    bool in_second;
};

static enum status visit_row(void *context, struct digest digest, const struct row *row)
{
    struct change_scan *scan = CONTAINER_OF(context, struct change_scan, stride);
    if (scan->in_second && digest_list_has(&scan->seen, digest))
        return STATUS_OK;
    if (!scan->in_second && scan->tables[1] != NULL)
        VECTOR_PUSH(&scan->seen, numbered_digest_of(digest, 0));
    scan->stride.visited++;
    scan->visit(scan->context, row->key);
    return STATUS_OK;
}

static enum status scan_range(struct stride *stride, struct digest_range range)
{
    struct change_scan *scan = CONTAINER_OF(stride, struct change_scan, stride);
    struct error *err = &stride->store->error;
    scan->in_second = false;
    scan->seen.count = 0;
    enum status st = walk_runs(&scan->walk, scan->logs, range, err);
    if (st == STATUS_OK)
        st = walk_table(&scan->walk, scan->tables[0], range, err);
    if (st != STATUS_OK)
        return st;
    digest_list_sort(&scan->seen);
    scan->in_second = true;
    return walk_table(&scan->walk, scan->tables[1], range, err);
}

static struct view_runs find_logs(const struct view *view, struct change_span span)
{
    const struct history *history = history_of(view->version);
    uint64_t from = span.from;
    for (size_t i = history_seek(history, span.from); i < history_seek(history, span.to); i++)
        from = MIN_OF(from, history->past.items[i].ledger_from);
    return ledger_between(view_find_partition(view, ledger_of(span.to_table), 0), from, span.to);
}

enum status store_scan_changes(struct store *store, struct change_span span, uint64_t *position,
                               uint64_t count, void (*visit)(void *context, struct slice key),
                               void *context)
{
    struct change_scan scan = {
        .stride = {scan_range, .store = store}, .visit = visit, .context = context};
    scan.walk = stride_walk(&scan.stride, visit_row);
    struct view *views[2] = {0};
    if (span.from_table == span.to_table) {
        scan.logs = find_logs(store->view, span);
        for (size_t i = 0; i < scan.logs.count; i++)
            scan.stride.rows += scan.logs.runs[i].totals.live_rows;
    } else {
        for (size_t i = 0; i < COUNT_OF(views); i++) {
            views[i] = view_open(store_kept_version(store, i == 0 ? span.from : span.to));
            scan.tables[i] = view_find_rows(views[i], i == 0 ? span.from_table : span.to_table);
            if (scan.tables[i] != NULL)
                scan.stride.rows += scan.tables[i]->totals.live_rows + scan.tables[i]->log_rows;
        }
    }
    enum status st = stride_on(&scan.stride, position, MIN_OF(count, (uint64_t)MAX_KEYS_PER_CALL));
    walk_free(&scan.walk);
    VECTOR_FREE(&scan.seen);
    for (size_t i = 0; i < COUNT_OF(views) && views[i] != NULL; i++)
        view_unref(views[i]);
    return st;
}
