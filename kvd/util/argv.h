#ifndef KVD_UTIL_ARGV_H
#define KVD_UTIL_ARGV_H

#include "base/slice.h"

/* The memory that a copy takes. */
size_t argv_size(const struct slice *argv, size_t argc);

/* The slices and their bytes, in one block for free(). */
struct slice *argv_copy(const struct slice *argv, size_t argc);

#endif
