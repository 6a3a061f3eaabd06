/* How much memory this process may use. */
#ifndef KVD_CONFIG_MACHINE_MEMORY_H
#define KVD_CONFIG_MACHINE_MEMORY_H

#include <stdint.h>

/* In bytes: the RAM, or the tightest limit of the process's cgroup (v1 or v2) and those above it.
 * `root` is put before /proc and /sys; it is "" except in tests. */
uint64_t machine_memory(const char *root);

#endif
