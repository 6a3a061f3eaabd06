/* A manifest record: what changed from one version to the next.
 * Format: docs/file-format.md, "Manifest". */
#ifndef STORAGE_VERSION_RECORD_H
#define STORAGE_VERSION_RECORD_H

#include "storage/version/view.h"

/* From a NULL `before`, the record holds the whole version. */
void record_encode(struct buffer *out, const struct view *before, const struct view *after);

struct listed_segment {
    uint64_t id;
    struct run_label run;
    struct count_gain gain;
    struct bitmap *dead;
};

/* A version as its records add up, before any of its files is opened. Zero it to start. */
struct listing {
    struct version_facts facts;
    struct buffer catalog;
    partition_list partitions;
    VECTOR(struct listed_segment) segments; /* by id */
};

/* False if the record makes no sense, alone or after those before. */
MUST_CHECK bool listing_apply(struct listing *listing, struct slice record);

void listing_free(struct listing *listing);

#endif
