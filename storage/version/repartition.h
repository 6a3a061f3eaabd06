/* Changes a draft's partitions. No file is touched: compaction later moves the strays, and gives
 * each partition's files the shape that its mode wants. */
#ifndef STORAGE_VERSION_REPARTITION_H
#define STORAGE_VERSION_REPARTITION_H

#include "storage/version/version.h"

/* Of `wanted`, only table, prefix, name and mode count. A table that it lacks keeps what it has,
 * unless it has no segments. */
void version_repartition(struct version *draft, const partition_list *wanted);

#endif
