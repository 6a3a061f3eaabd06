/* Merge-on-Write: at most one row of a table is live for each digest, so a read merges nothing. It
 * asks each rowset's locator, and passes over what the delete bitmaps rule out. */
#ifndef STORAGE_MOW_PROBE_H
#define STORAGE_MOW_PROBE_H

#include "storage/version/view.h"

/* The live rows that may have a digest. Nearly always that is the right one, or none. */
struct probe {
    const struct view_table *table; /* NULL is an empty table */
    struct digest digest;
    size_t next_rowset;
    struct row_range untried;

    /* The candidate, after probe_next(). */
    const struct view_segment *segment;
    uint32_t row;
};

static inline struct probe probe_for(const struct view_table *table, struct digest digest)
{
    return (struct probe){.table = table, .digest = digest};
}

/* Reads no file. False when there are no more. */
bool probe_next(struct probe *probe);

#endif
