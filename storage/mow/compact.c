#include "storage/mow/compact.h"

#include <assert.h>

#include "storage/format/page_digest.h"
#include "storage/mow/join.h"
#include "storage/segment/reader.h"

enum {
    SEGMENTS_PER_STEP = 2,
    ROW_READ_AHEAD = 128 * 1024,
    DIGEST_READ_AHEAD = 32 * 1024,
};

/* ---- Copying ---- */

/* Walks the live rows of one rowset's source segments. */
struct source {
    const struct view_segment *segment; /* NULL when they are used up */
    const struct view_segment *end;
    uint32_t row;
    struct digest digest;
    size_t moved_index; /* of `segment` in the step, or SIZE_MAX before any row of it has moved */
    struct row_reader rows;
    struct array_reader digests;
};

struct merge {
    struct compaction_step *step;
    const struct compaction_plan *plan;
    VECTOR(struct source) sources;
    _Atomic uint64_t *bytes_copied;
};

static bool is_planned(const struct compaction_plan *plan, const struct view_segment *segment)
{
    return bsearch(&segment->segment->id, plan->sources.items, plan->sources.count,
                   sizeof(uint64_t), compare_numbers) != NULL;
}

static void enter_segment(const struct merge *merge, struct source *source,
                          const struct view_segment *from)
{
    while (from < source->end && !is_planned(merge->plan, from))
        from++;
    source->segment = from < source->end ? from : NULL;
    source->row = 0;
    source->moved_index = SIZE_MAX;
    if (source->segment != NULL) {
        row_reader_start(&source->rows, from->segment, from->segment->row_count);
        array_reader_start(&source->digests, from->segment, from->segment->digests);
    }
}

static enum status blame_source(const struct source *source, enum status st)
{
    if (st == STATUS_DAMAGED)
        atomic_store(&source->segment->segment->damaged, true);
    return st;
}

/* Moves to the first live row from the present one on. */
static enum status settle_source(const struct merge *merge, struct source *source,
                                 struct error *err)
{
    while (source->segment != NULL) {
        if (source->row == source->segment->segment->row_count)
            enter_segment(merge, source, source->segment + 1);
        else if (bitmap_has(source->segment->dead, source->row))
            source->row++;
        else
            return blame_source(source,
                                read_digest(&source->digests, source->row, &source->digest, err));
    }
    return STATUS_OK;
}

static enum status open_sources(struct merge *merge, struct error *err)
{
    const struct view_table *table = view_find_table(merge->step->base, merge->plan->table);
    for (size_t i = 0; table != NULL && i < table->rowset_count; i++) {
        const struct view_rowset *rowset = &table->rowsets[i];
        struct source source = {
            .end = rowset->segments + rowset->segment_count,
            .rows.window.read_ahead = ROW_READ_AHEAD,
            .digests.window.read_ahead = DIGEST_READ_AHEAD,
        };
        enter_segment(merge, &source, rowset->segments);
        if (source.segment == NULL)
            continue;
        enum status st = settle_source(merge, &source, err);
        VECTOR_PUSH(&merge->sources, source);
        if (st != STATUS_OK)
            return st;
    }
    return STATUS_OK;
}

static struct source *first_source(const struct merge *merge)
{
    struct source *first = NULL;
    for (size_t i = 0; i < merge->sources.count; i++) {
        struct source *source = &merge->sources.items[i];
        if (source->segment != NULL &&
            (first == NULL || digest_less(source->digest, first->digest)))
            first = source;
    }
    return first;
}

static enum status move_row(struct merge *merge, struct source *source,
                            struct segment_writer *writer, struct error *err)
{
    struct row row;
    enum status st = blame_source(source, row_reader_get(&source->rows, source->row, &row, err));
    if (st == STATUS_OK)
        st = segment_writer_move(writer, source->digest, &row, &source->rows.block, err);
    if (st != STATUS_OK)
        return st;

    atomic_fetch_add_explicit(merge->bytes_copied, row.key.size + row.payload.size,
                              memory_order_relaxed);
    struct compaction_step *step = merge->step;
    if (source->moved_index == SIZE_MAX) {
        source->moved_index = step->moved.count;
        VECTOR_PUSH(&step->moved, (struct moved_rows){.source = source->segment});
    }
    step->moved.items[source->moved_index].end = ++source->row;
    return settle_source(merge, source, err);
}

static enum status merge_rows(struct merge *merge, struct segment_writer *writer,
                              const atomic_bool *stopping, struct error *err)
{
    for (;;) {
        struct source *source = first_source(merge);
        bool last_segment = merge->step->written.count + 1 >= SEGMENTS_PER_STEP;
        if (source == NULL || (last_segment && segment_writer_is_full(writer)))
            return segment_writer_finish(writer, err);
        if (atomic_load_explicit(stopping, memory_order_relaxed))
            return error_set(err, STATUS_IO, "the store is closing");
        enum status st = move_row(merge, source, writer, err);
        if (st != STATUS_OK)
            return st;
    }
}

enum status compaction_copy(struct compaction_step *step, struct compaction_plan *plan,
                            struct segment_supply *supply, const atomic_bool *stopping,
                            _Atomic uint64_t *bytes_copied, struct error *err)
{
    struct merge merge = {.step = step, .plan = plan, .bytes_copied = bytes_copied};
    struct segment_writer *writer =
        segment_writer_create(supply, plan->table == PAGES_TABLE, &step->written);
    enum status st = open_sources(&merge, err);
    if (st == STATUS_OK)
        st = merge_rows(&merge, writer, stopping, err);
    segment_writer_destroy(writer);
    for (size_t i = 0; i < merge.sources.count; i++) {
        row_reader_free(&merge.sources.items[i].rows);
        array_reader_free(&merge.sources.items[i].digests);
    }
    VECTOR_FREE(&merge.sources);

    if (plan->rowset == 0 && step->written.count > 0)
        plan->rowset = step->written.items[0]->id;
    return st;
}

/* ---- Installing ---- */

static enum status append_digests(const struct segment *segment, const struct bitmap *rows,
                                  digest_list *digests, struct error *err)
{
    struct array_reader reader = {.window.read_ahead = DIGEST_READ_AHEAD};
    array_reader_start(&reader, segment, segment->digests);
    uint32_t count = bitmap_count(rows);
    uint32_t *numbers = bitmap_rows(rows);
    enum status st = STATUS_OK;
    for (uint32_t i = 0; i < count && st == STATUS_OK; i++) {
        struct digest digest;
        st = read_digest(&reader, numbers[i], &digest, err);
        if (st == STATUS_OK)
            VECTOR_PUSH(digests, (struct numbered_digest){digest.high, digest.low, 0});
    }
    free(numbers);
    array_reader_free(&reader);
    return st;
}

/* Marks the moved rows dead in their source, and notes those that were dead by now anyway. */
static enum status retire_rows(const struct moved_rows *moved, const struct view *latest,
                               struct version *draft, digest_list *died, struct error *err)
{
    const struct segment *segment = moved->source->segment;
    const struct view_segment *now = view_find_segment(latest, segment->id);
    struct bitmap *copied = bitmap_create();
    bitmap_add_range(copied, 0, moved->end);
    bitmap_remove_all(copied, moved->source->dead);
    if (now != NULL) {
        struct bitmap *still_live = bitmap_copy(copied);
        bitmap_remove_all(still_live, now->dead);
        bitmap_remove_all(copied, still_live);
        version_delete_rows(draft, segment->id, still_live);
    }
    enum status st = append_digests(segment, copied, died, err);
    bitmap_unref(copied);
    return st;
}

static void mark_dead(void *draft, const struct view_segment *segment, struct bitmap *rows)
{
    version_delete_rows(draft, segment->segment->id, rows);
}

enum status compaction_install(const struct compaction_step *step,
                               const struct compaction_plan *plan, const struct view *latest,
                               struct version *draft, struct error *err)
{
    digest_list died = {0};
    enum status st = STATUS_OK;
    for (size_t i = 0; i < step->moved.count && st == STATUS_OK; i++)
        st = retire_rows(&step->moved.items[i], latest, draft, &died, err);
    digest_list_sort(&died);

    for (size_t i = 0; i < step->written.count && st == STATUS_OK; i++) {
        struct segment *segment = step->written.items[i];
        struct view_segment output = {.last = segment->last, .segment = segment};
        struct view_rowset alone = {.segments = &output, .segment_count = 1};
        version_add_segment(draft, plan->table, plan->rowset, segment);
        st = join_rowset(&alone, &died, mark_dead, draft, err);
    }
    assert(st != STATUS_OK || died.count == 0);
    VECTOR_FREE(&died);
    return st;
}

void compaction_step_free(struct compaction_step *step)
{
    VECTOR_FREE(&step->moved);
    segment_list_free(&step->written);
}
