#include "storage/mow/flush.h"

#include "storage/format/page_digest.h"

struct flush_run {
    struct flush *flush;
    const struct view *base;
    struct version *draft;
    number_list owned_values; /* by the rows written */

    /* Writing a row counts as three steps, and joining it as one. */
    uint64_t steps_done;
    uint64_t step_count;
};

static void note_progress(struct flush_run *run, uint64_t steps)
{
    run->steps_done += steps;
    /* The rest stands for the commit. */
    uint64_t share = FLUSH_PROGRESS_DONE - FLUSH_PROGRESS_DONE / 16;
    atomic_store_explicit(run->flush->progress,
                          (unsigned)(run->steps_done * share / (run->step_count + 1)),
                          memory_order_relaxed);
}

static bool list_has(const number_list *sorted, uint64_t number)
{
    return sorted->count > 0 &&
           bsearch(&number, sorted->items, sorted->count, sizeof number, compare_numbers) != NULL;
}

/* ---- Writing the new rowset ---- */

static void prefetch_row(const struct cached_row *row)
{
    PREFETCH(row);
    PREFETCH((const char *)row + 64);
    PREFETCH((const char *)row + 128);
}

static enum status write_rows(struct flush_run *run, const struct table_flush *table,
                              const digest_list *order, struct segment_writer *writer,
                              struct error *err)
{
    const size_t ahead = 8;
    const size_t report_every = 256;
    struct cached_row *const *rows = table->rows->items;
    for (size_t i = 0; i < order->count; i++) {
        if (i + ahead < order->count)
            prefetch_row(rows[order->items[i + ahead].number]);
        if (i % report_every == report_every - 1) {
            note_progress(run, 3 * report_every);
            if (atomic_load(run->flush->stopping))
                return error_set(err, STATUS_IO, "the store is closing");
        }
        struct row row = cached_row_view(rows[order->items[i].number]);
        if (row.tag == 0) {
            VECTOR_PUSH(table->tombstones, order->items[i]);
            continue;
        }
        if ((row.tag & ROW_OWNS_PAGES) != 0)
            VECTOR_PUSH(&run->owned_values, row_value_id(&row));
        enum status st =
            segment_writer_add(writer, numbered_digest_value(order->items[i]), &row, err);
        if (st != STATUS_OK)
            return st;
    }
    return segment_writer_finish(writer, err);
}

static enum status write_rowset(struct flush_run *run, const struct table_flush *table,
                                const digest_list *order, struct error *err)
{
    segment_list written = {0};
    struct segment_writer *writer =
        segment_writer_create(run->flush->supply, table->table == PAGES_TABLE, &written);
    enum status st = write_rows(run, table, order, writer, err);
    segment_writer_destroy(writer);
    for (size_t i = 0; i < written.count; i++) {
        run->flush->bytes_written += written.items[i]->file_size;
        version_add_segment(run->draft, table->table, written.items[0]->id, written.items[i]);
    }
    segment_list_free(&written);
    return st;
}

/* ---- Marking what it replaces ---- */

static void mark_replaced(void *context, const struct view_segment *stored, struct bitmap *rows)
{
    struct flush_run *run = context;
    const struct segment *segment = stored->segment;
    for (size_t i = 0; i < segment->owners.count; i++) {
        if (bitmap_has(rows, segment->owners.items[i].row))
            VECTOR_PUSH(&run->flush->unowned_values, segment->owners.items[i].value);
    }
    version_delete_rows(run->draft, segment->id, rows);
}

/* Leaves out the pages of `freed_values`. */
static enum status flush_table(struct flush_run *run, const struct table_flush *table,
                               const number_list *freed_values, struct error *err)
{
    const cached_row_list *rows = table->rows;
    digest_list order = {0};
    VECTOR_RESERVE(&order, rows->count);
    table->tombstones->count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        PREFETCH(rows->items[MIN_OF(i + 16, rows->count - 1)]);
        struct digest digest = cached_row_digest(rows->items[i]);
        struct numbered_digest item = {digest.high, digest.low, (uint32_t)i};
        if (freed_values != NULL && list_has(freed_values, page_digest_value(digest)))
            VECTOR_PUSH(table->tombstones, item);
        else
            order.items[order.count++] = item;
    }
    digest_list_sort(&order);

    enum status st = write_rowset(run, table, &order, err);
    const struct view_table *stored = view_find_table(run->base, table->table);
    for (size_t i = 0; stored != NULL && i < stored->rowset_count && st == STATUS_OK; i++) {
        st = join_rowset(&stored->rowsets[i], &order, mark_replaced, run, err);
        note_progress(run, rows->count / stored->rowset_count);
    }
    VECTOR_FREE(&order);
    return st;
}

static void drop_table(struct flush_run *run, uint32_t id)
{
    const struct view_table *table = view_find_table(run->base, id);
    if (table == NULL)
        return;
    for (size_t i = 0; i < table->segment_count; i++) {
        const struct segment *segment = table->segments[i].segment;
        for (size_t j = 0; j < segment->owners.count; j++) {
            if (!bitmap_has(table->segments[i].dead, segment->owners.items[j].row))
                VECTOR_PUSH(&run->flush->unowned_values, segment->owners.items[j].value);
        }
    }
    version_drop_table(run->draft, id);
}

/* ---- Freeing pages ---- */

/* Leaves the list sorted, without repeats, and without the values that a new row owns. */
static void settle_unowned(struct flush_run *run)
{
    number_list *values = &run->flush->unowned_values;
    VECTOR_SORT(values, compare_numbers);
    VECTOR_SORT(&run->owned_values, compare_numbers);
    size_t kept = 0;
    for (size_t i = 0; i < values->count; i++) {
        uint64_t value = values->items[i];
        if ((kept == 0 || values->items[kept - 1] != value) && !list_has(&run->owned_values, value))
            values->items[kept++] = value;
    }
    values->count = kept;
}

static void free_stored_pages(struct flush_run *run, const struct view_segment *stored,
                              const number_list *values)
{
    const uint64_t last_page = ((uint64_t)1 << 48) - 1;
    struct bitmap *rows = bitmap_create();
    for (size_t i = 0; i < values->count; i++) {
        struct row_range range =
            segment_rows_between(stored->segment, page_digest(values->items[i], 0),
                                 page_digest(values->items[i], last_page));
        bitmap_add_range(rows, range.first, range.end);
    }
    bitmap_remove_all(rows, stored->dead);
    version_delete_rows(run->draft, stored->segment->id, rows);
}

static enum status flush_pages(struct flush_run *run, const struct table_flush *pages,
                               struct error *err)
{
    settle_unowned(run);
    number_list *freed = run->draft->provisional ? NULL : &run->flush->unowned_values;
    enum status st = pages != NULL ? flush_table(run, pages, freed, err) : STATUS_OK;
    if (st != STATUS_OK || freed == NULL || freed->count == 0)
        return st;
    const struct view_table *stored = view_find_table(run->base, PAGES_TABLE);
    for (size_t i = 0; stored != NULL && i < stored->segment_count; i++)
        free_stored_pages(run, &stored->segments[i], freed);
    freed->count = 0;
    return STATUS_OK;
}

enum status mow_flush(struct flush *flush, const struct view *base, struct version *draft,
                      struct error *err)
{
    struct flush_run run = {.flush = flush, .base = base, .draft = draft};
    for (size_t i = 0; i < flush->tables.count; i++)
        run.step_count += 4 * flush->tables.items[i].rows->count;
    for (size_t i = 0; i < flush->dropped_tables.count; i++)
        drop_table(&run, flush->dropped_tables.items[i]);

    /* Pages go last: only the other tables can tell which of them are still wanted. */
    const struct table_flush *pages = NULL;
    enum status st = STATUS_OK;
    for (size_t i = 0; i < flush->tables.count && st == STATUS_OK; i++) {
        if (flush->tables.items[i].table == PAGES_TABLE)
            pages = &flush->tables.items[i];
        else
            st = flush_table(&run, &flush->tables.items[i], NULL, err);
    }
    if (st == STATUS_OK)
        st = flush_pages(&run, pages, err);
    VECTOR_FREE(&run.owned_values);
    return st;
}
