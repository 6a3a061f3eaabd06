/* A version made ready for reading: its segments by table and rowset, each with the union of its
 * delete bitmaps, taken once. Immutable; reading it takes no lock. */
#ifndef STORAGE_VERSION_VIEW_H
#define STORAGE_VERSION_VIEW_H

#include "storage/version/version.h"

struct view_segment {
    struct digest last; /* copied, so that searching a rowset stays within this array */
    struct segment *segment;
    struct bitmap *dead;
    const struct member *member;
};

struct view_totals {
    uint64_t live_rows;
    uint64_t dead_rows;
    uint64_t expiring_rows;
    uint64_t file_bytes;
    uint64_t dead_bytes;
};

struct view_rowset {
    uint64_t id;
    const struct view_segment *segments; /* in digest order */
    size_t segment_count;
    struct view_totals totals;
};

struct view_table {
    uint32_t id;
    struct view_rowset *rowsets; /* the one with most live rows first */
    size_t rowset_count;
    const struct view_segment *segments; /* of all its rowsets, each rowset's together */
    size_t segment_count;
    struct view_totals totals;
};

struct view {
    atomic_uint references;
    struct version *version;
    struct view_table *tables; /* by id; only those that have rows */
    size_t table_count;
    struct view_rowset *rowsets;
    size_t rowset_count;
    struct view_segment *segments;
    size_t segment_count;
    size_t *segment_of_member;

    struct view_totals totals;
    size_t memory;
    int64_t first_due;
};

/* Takes a reference of its own to the sealed `version`. */
struct view *view_open(struct version *version);

struct view *view_ref(struct view *view);
void view_unref(struct view *view);

/* Drops the reference, unless it is the last: closing a view can mean removing files. */
bool view_unref_unless_last(struct view *view);

/* NULL if there is none. */
const struct view_table *view_find_table(const struct view *view, uint32_t id);
const struct view_segment *view_find_segment(const struct view *view, uint64_t id);

/* The index of the first segment that ends at or after `digest`; the count if there is none. */
size_t view_rowset_seek(const struct view_rowset *rowset, struct digest digest);

static inline uint64_t view_live_bytes(const struct view_totals *totals)
{
    return totals->file_bytes - totals->dead_bytes;
}

#endif
