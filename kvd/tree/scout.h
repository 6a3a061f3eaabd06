/* Looking ahead in trees by key, so that waits for the disk or for memory overlap. Nothing here
 * changes a tree, reads in line or fails. */
#ifndef KVD_TREE_SCOUT_H
#define KVD_TREE_SCOUT_H

#include "kvd/tree/node.h"
#include "storage/pages.h"

/* Starts reading the first absent page on the way to `key`, so that a command with many elements
 * can overlap their reads; then tree_await() says STATUS_WAIT if any was started. */
void tree_fetch(struct tree *tree, struct slice key);
MUST_CHECK enum status tree_await(const struct tree *tree);

/* For an item about to move from one key to another: fetches both leaves, or warms the processor's
 * cache with the whole of them. */
void tree_fetch_move(struct tree *tree, struct slice from, struct slice to);

/* A search that goes as far as pages are in memory. It borrows its key and the tree's nodes. */
struct scout {
    struct slice key;
    struct page_id page; /* the farthest that it has got to */
    struct node node;    /* that page; of size 0 if it is only on disk */
};

/* False unless the tree is by key and has pages. */
bool scout_start(struct scout *scout, const struct tree *tree, struct slice key);

/* Warms the processor's cache with the way to each scout's item. They may be in several trees. */
void scouts_run(const struct store *store, struct scout *scouts, size_t count);

/* After that: the first item of its leaf that starts with its key. */
bool scout_item(const struct scout *scout, struct tree_item *item);

/* After that too, for a leaf whose items will shift. False if it is only on disk. */
bool scout_prefetch_leaf(const struct scout *scout);

#endif
