/* A file system over another, that keeps a bounded number of read-only files open. The one that has
 * been idle longest is closed to make room, and opened again by its path when it is next read. So a
 * file must keep its name and its contents for as long as it is open for reading.
 *
 * Invariant: at most `limit` files are open, and at most half of those have lent their descriptor.
 *            The rest are in use only for the length of a call, so a wait for room always ends.
 * Threads:   any. No lock is held during a call of the file system below. */
#ifndef STORAGE_FS_FILE_POOL_H
#define STORAGE_FS_FILE_POOL_H

#include "storage/fs/fs.h"

struct file_pool;

/* `below` must outlive the pool, and the pool its read-only files. */
struct file_pool *file_pool_create(struct fs *below, size_t limit);
void file_pool_destroy(struct file_pool *pool);

struct fs *file_pool_fs(struct file_pool *pool);

/* In a fork child, before any other use. Another thread may have been changing the pool, and the
 * descriptors were not copied at the same instant as the memory; so the child trusts neither, and
 * opens again whatever it reads. */
void file_pool_after_fork(struct file_pool *pool);

#endif
