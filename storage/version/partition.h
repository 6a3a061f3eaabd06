/* A partition: the rows of a table whose keys start with a prefix, and with no longer one that has
 * a partition. Every table has one for the empty prefix.
 *
 * Invariant: all that is stored of a key lies in one partition. That is the one of its prefix,
 * unless it is a stray: it was written before the partitions changed, and has not been
 * moved yet. */
#ifndef STORAGE_VERSION_PARTITION_H
#define STORAGE_VERSION_PARTITION_H

#include "base/buffer.h"
#include "base/vector.h"
#include "storage/format/row.h"
#include "storage/format/write_mode.h"

/* Since the store was opened. */
struct partition_traffic {
    uint64_t row_bytes; /* keys and payloads flushed */
    uint64_t written_bytes;
    uint64_t misses; /* rows sought on disk; this and the next are counted in an open table */
    uint64_t reads;
};

struct partition {
    uint32_t table;
    uint32_t id; /* within the table; 0 for the empty prefix */
    enum write_mode mode;
    struct buffer name;
    struct buffer prefix;

    bool has_strays;
    uint64_t strays_from; /* no stray's digest has a lower upper word */

    /* The revision in which its files last changed in a way that a compaction step begun earlier
     * cannot follow. */
    uint64_t reshaped_in;
    struct partition_traffic traffic;
};

/* Sorted by table, then by prefix. */
typedef VECTOR(struct partition) partition_list;

/* Adds a copy, and returns it. The list must lack that table's prefix. */
struct partition *partitions_add(partition_list *list, const struct partition *partition);
void partitions_add_all(partition_list *list, const partition_list *others);
void partitions_remove(partition_list *list, size_t index);
void partitions_free(partition_list *list);

/* Each is NULL if there is none. */
struct partition *partitions_find(const partition_list *list, uint32_t table, struct slice prefix);
struct partition *partitions_find_id(const partition_list *list, uint32_t table, uint32_t id);

/* The index of the partition for `key`, among one table's. */
static inline size_t partition_of_key(const struct partition *partitions, size_t count,
                                      struct slice key)
{
    /* Of the prefixes of one key, the longest sorts last. */
    while (--count > 0 && !slice_starts_with(key, buffer_slice(&partitions[count].prefix))) {
    }
    return count;
}

#endif
