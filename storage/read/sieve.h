/* Sorts a segment's present rows by what its index says of them, without reading a block.
 *
 * Under Merge-on-Write that is the index's answer less the delete bitmap. Where there are logs,
 * each row that is left must also be sought in the newer ones; and a patched row is not what was
 * indexed. */
#ifndef STORAGE_READ_SIEVE_H
#define STORAGE_READ_SIEVE_H

#include "storage/index.h"
#include "storage/index/reader.h"
#include "storage/read/join.h"
#include "storage/segment/reader.h"

/* Zero it, and set the fields above the gap. */
struct sieve {
    const struct selection_request *request;
    const digest_list *changed; /* sorted; their stored rows are out of date */
    struct selection_stats *stats;

    /* Of the segment in hand. */
    const struct view_segment *stored;
    struct bitmap *found;
    struct bitmap *rejected;
    struct bitmap *doubtful; /* these must be read */
    bool is_indexed;

    struct index_reader *index;
    struct array_reader digests;
    digest_list sought;
};

/* Turns to a segment, whose rows the `newer` logs hide. */
MUST_CHECK enum status sieve_segment(struct sieve *sieve, const struct view_segment *stored,
                                     struct view_runs newer, struct error *err);

void sieve_free(struct sieve *sieve);

#endif
