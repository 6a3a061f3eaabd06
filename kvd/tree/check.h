/* Verifies every invariant of a tree, for tests. It reads all the pages and sheds none. */
#ifndef KVD_TREE_CHECK_H
#define KVD_TREE_CHECK_H

#include "kvd/tree/tree.h"

struct tree_shape {
    unsigned height; /* 0 if the root is the only node */
    uint64_t pages;
    uint64_t leaves;
    uint64_t leaf_bytes;
};

/* STATUS_DAMAGED names the first fault. */
MUST_CHECK enum status tree_check(struct tree *tree, struct tree_shape *shape);

#endif
