/* Which of the files in the data folder the store has written or taken in. The record is a note in
 * the catalog, so it commits with the data.
 *
 * A file is known by its mark, which is found without reading all of it and is the same in a copy.
 * A place is where a file lies; a new file there makes the older ones foreign.
 *
 * Crash invariant: the mark of a snapshot is committed before the file gets its name, and the mark
 * of the file that it replaces is dropped only once the new name is synced.
 * Format: docs/persistence.md, "Whose file it is". */
#ifndef KVD_SNAPSHOT_PROVENANCE_H
#define KVD_SNAPSHOT_PROVENANCE_H

#include "kvd/keyspace/keyspace.h"
#include "storage/fs/fs.h"

/* The first auxiliary field of a snapshot: its mark, in decimal. */
#define MARK_FIELD "kvd-id"

enum {
    PLACE_OF_AOF = 0 /* Redis's append-only files, taken together */
};

uint64_t place_of_path(const char *path);

uint64_t mark_for_new_snapshot(void);

/* Folds the file's size and both its ends into `*mark`. */
MUST_CHECK enum status mark_add_file(struct file *file, uint64_t *mark, struct error *err);

/* The mark that kvd wrote in it, or else one made from its bytes. */
MUST_CHECK enum status mark_of_rdb(struct file *file, uint64_t *mark, struct error *err);

bool provenance_knows(const struct keyspace *keyspace, uint64_t mark);

void provenance_add(struct keyspace *keyspace, uint64_t place, uint64_t mark);
void provenance_remove(struct keyspace *keyspace, uint64_t mark);

/* Makes `mark` the only one of its place, and that its only place. */
void provenance_settle(struct keyspace *keyspace, uint64_t place, uint64_t mark);

#endif
