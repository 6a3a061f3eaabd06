/* Finds the blocks of a segment whose index cannot be read. Each block is sealed with its place, so
 * those from the start of the file up to the first that is damaged can be found and numbered. */
#ifndef STORAGE_AUDIT_BLOCK_SEARCH_H
#define STORAGE_AUDIT_BLOCK_SEARCH_H

#include "storage/segment/segment.h"

/* Gives a segment that is fit only for a row_reader, and if it is `unhashed` for an array_reader of
 * its digests; NULL if no block was found. `*is_whole` is whether it is known to lack none. */
struct segment *search_for_blocks(const struct folder *folder, uint64_t id, bool unhashed,
                                  bool *is_whole);

#endif
