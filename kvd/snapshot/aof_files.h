/* Finds the append-only files in a data folder of Redis's: those that the manifest lists (Redis 7
 * and later), or else the single file of earlier versions. They are only ever read. */
#ifndef KVD_SNAPSHOT_AOF_FILES_H
#define KVD_SNAPSHOT_AOF_FILES_H

#include "base/vector.h"
#include "storage/fs/fs.h"

struct settings;

struct aof_files {
    VECTOR(struct file *) files; /* in the order of replay; none if the folder has none */
    uint64_t mark;               /* of them all; see provenance.h */
};

/* `aof` starts zeroed, and must be closed whether or not this succeeds. */
MUST_CHECK enum status aof_files_open(struct aof_files *aof, struct fs *fs,
                                      const struct settings *settings, struct error *err);
void aof_files_close(struct aof_files *aof);

#endif
