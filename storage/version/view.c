#include "storage/version/view.h"

static int compare_segments(const void *a, const void *b)
{
    const struct view_segment *left = a;
    const struct view_segment *right = b;
    if (left->member->table != right->member->table)
        return left->member->table < right->member->table ? -1 : 1;
    if (left->member->rowset != right->member->rowset)
        return left->member->rowset < right->member->rowset ? -1 : 1;
    return digest_less(right->last, left->last) - digest_less(left->last, right->last);
}

static int compare_rowsets(const void *a, const void *b)
{
    const struct view_rowset *left = a;
    const struct view_rowset *right = b;
    int order = compare_numbers(&right->totals.live_rows, &left->totals.live_rows);
    return order != 0 ? order : compare_numbers(&left->id, &right->id);
}

static void add_member(struct view_totals *totals, const struct member *member)
{
    totals->live_rows += member->segment->row_count - member->dead_rows;
    totals->dead_rows += member->dead_rows;
    totals->expiring_rows += bitmap_count(member->segment->expiring) - member->dead_expiring;
    totals->file_bytes += member->segment->file_size;
    totals->dead_bytes += member->dead_bytes;
}

/* Adds the next of the sorted segments to the last table and rowset, or starts new ones. */
static void group_segment(struct view *view, const struct view_segment *segment)
{
    const struct member *member = segment->member;
    bool new_table = segment == view->segments || segment[-1].member->table != member->table;
    if (new_table) {
        view->tables[view->table_count++] = (struct view_table){
            .id = member->table,
            .rowsets = &view->rowsets[view->rowset_count],
            .segments = segment,
        };
    }
    struct view_table *table = &view->tables[view->table_count - 1];
    if (new_table || segment[-1].member->rowset != member->rowset) {
        view->rowsets[view->rowset_count++] =
            (struct view_rowset){.id = member->rowset, .segments = segment};
        table->rowset_count++;
    }
    struct view_rowset *rowset = &view->rowsets[view->rowset_count - 1];
    rowset->segment_count++;
    table->segment_count++;
    add_member(&rowset->totals, member);
    add_member(&table->totals, member);
    add_member(&view->totals, member);
    view->memory += segment_memory(segment->segment) + bitmap_memory(segment->dead);
    view->first_due = MIN_OF(view->first_due, segment->segment->first_due);
}

struct view *view_open(struct version *version)
{
    size_t count = version->members.count;
    struct view *view = xcalloc(1, sizeof *view);
    atomic_init(&view->references, 1);
    view->version = version_ref(version);
    view->tables = xcalloc(count, sizeof *view->tables);
    view->rowsets = xcalloc(count, sizeof *view->rowsets);
    view->segments = xcalloc(count, sizeof *view->segments);
    view->segment_of_member = xcalloc(count, sizeof *view->segment_of_member);
    view->segment_count = count;
    view->first_due = INT64_MAX;

    for (size_t i = 0; i < count; i++) {
        const struct member *member = &version->members.items[i];
        view->segments[i] = (struct view_segment){
            .last = member->segment->last,
            .segment = member->segment,
            .dead = delete_layer_union(member->deletes),
            .member = member,
        };
    }
    qsort(view->segments, count, sizeof *view->segments, compare_segments);
    for (size_t i = 0; i < count; i++) {
        view->segment_of_member[view->segments[i].member - version->members.items] = i;
        group_segment(view, &view->segments[i]);
    }
    for (size_t i = 0; i < view->table_count; i++) {
        struct view_table *table = &view->tables[i];
        qsort(table->rowsets, table->rowset_count, sizeof *table->rowsets, compare_rowsets);
    }
    return view;
}

struct view *view_ref(struct view *view)
{
    atomic_fetch_add(&view->references, 1);
    return view;
}

bool view_unref_unless_last(struct view *view)
{
    unsigned references = atomic_load(&view->references);
    while (references > 1) {
        if (atomic_compare_exchange_weak(&view->references, &references, references - 1))
            return true;
    }
    return false;
}

void view_unref(struct view *view)
{
    if (atomic_fetch_sub(&view->references, 1) > 1)
        return;
    for (size_t i = 0; i < view->segment_count; i++)
        bitmap_unref(view->segments[i].dead);
    version_unref(view->version);
    free(view->segment_of_member);
    free(view->segments);
    free(view->rowsets);
    free(view->tables);
    free(view);
}

static int compare_id_to_table(const void *id, const void *table)
{
    uint32_t left = *(const uint32_t *)id;
    uint32_t right = ((const struct view_table *)table)->id;
    return (left > right) - (left < right);
}

const struct view_table *view_find_table(const struct view *view, uint32_t id)
{
    return bsearch(&id, view->tables, view->table_count, sizeof *view->tables, compare_id_to_table);
}

const struct view_segment *view_find_segment(const struct view *view, uint64_t id)
{
    const struct member *member = version_find(view->version, id);
    if (member == NULL)
        return NULL;
    return &view->segments[view->segment_of_member[member - view->version->members.items]];
}

size_t view_rowset_seek(const struct view_rowset *rowset, struct digest digest)
{
    size_t low = 0;
    size_t high = rowset->segment_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (digest_less(rowset->segments[middle].last, digest))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
