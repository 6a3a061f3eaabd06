/* A manifest record: what changed from one version to the next.
 * Format: docs/file-format.md, "Manifest". */
#ifndef STORAGE_VERSION_RECORD_H
#define STORAGE_VERSION_RECORD_H

#include "storage/version/listing.h"
#include "storage/version/view.h"

/* From a NULL `before`, the record holds the whole version. It says nothing of history. */
void record_encode(struct buffer *out, const struct view *before, const struct view *after);

/* The same with the history. `before` is the commit before. */
void record_encode_commit(struct buffer *out, const struct view *before, const struct view *after);

/* False if the record makes no sense, alone or after those before. */
MUST_CHECK bool listing_apply(struct listing *listing, struct slice record);

#endif
