/* Decides, at the start, what to do about the files of Redis's kind in the data folder.
 *
 * A file that the store has written or imported is left alone. Any other is imported if the store
 * is empty, and otherwise stops the start: to ignore it or to load it could each lose data. */
#ifndef KVD_SNAPSHOT_STARTUP_H
#define KVD_SNAPSHOT_STARTUP_H

#include "kvd/snapshot/import.h"

/* After recovery. Also honours `restore-from`, and removes temporary files that a crash has left.
 * An import is committed; after a failure the store must be closed without a commit. */
MUST_CHECK enum status import_at_start(struct import *import, struct fs *fs, struct error *err);

#endif
