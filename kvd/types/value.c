#include "kvd/types/value.h"

#include "kvd/types/hash.h"
#include "kvd/types/list.h"
#include "kvd/types/set.h"
#include "kvd/types/string.h"
#include "kvd/types/zset.h"

enum {
    ROW_OVERHEAD = 56, /* its header in the cache, and its slot in the index */
    ITEM_OVERHEAD = 8,
};

const char *value_encoding_name(struct entry *entry)
{
    switch (entry->form.type) {
    case TYPE_STRING:
        return string_encoding_name(entry);
    case TYPE_LIST:
        return list_encoding_name(entry);
    case TYPE_SET:
        return set_encoding_name(entry);
    case TYPE_ZSET:
        return zset_encoding_name(entry);
    case TYPE_HASH:
        return hash_encoding_name(entry);
    default:
        return value_type_name(entry->form.type);
    }
}

uint64_t value_size(struct entry *entry)
{
    uint64_t row = ROW_OVERHEAD + entry->key.bytes.size + entry->payload.size;
    if (!entry->form.paged)
        return row;
    if (entry->form.type == TYPE_STRING)
        return row + string_length(entry);
    struct tree tree;
    tree_open(&tree, entry, (struct tree_layout){.type = entry->form.type});
    return row + tree_bytes(&tree) + tree_count(&tree) * ITEM_OVERHEAD;
}

static bool is_in_hashed_order(struct entry *entry)
{
    struct zset zset;
    switch (entry->form.type) {
    case TYPE_HASH:
        return hash_is_hashed(entry);
    case TYPE_SET:
        return entry->form.encoding == SET_HASHTABLE;
    case TYPE_ZSET:
        zset_open(&zset, entry);
        return zset_is_indexed(&zset);
    default:
        return false;
    }
}

bool value_open_paged_names(struct entry *entry, struct tree *tree)
{
    tree_open(tree, entry, (struct tree_layout){.type = entry->form.type, .order = TREE_BY_KEY});
    return entry->form.paged && is_in_hashed_order(entry);
}

enum status value_duplicate(struct entry *from, struct entry *to)
{
    return from->form.type == TYPE_STRING ? string_copy(from, to) : tree_copy(from, to);
}
