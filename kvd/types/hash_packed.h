/* Reads a hash that has no pages from its row alone. It needs no store, so any thread may. */
#ifndef KVD_TYPES_HASH_PACKED_H
#define KVD_TYPES_HASH_PACKED_H

#include "kvd/tree/root.h"
#include "kvd/types/hash_forms.h"

struct packed_hash {
    struct node leaf;
    enum hash_encoding encoding;
    size_t next;
};

static inline struct packed_hash packed_hash_open(const struct entry *entry)
{
    return (struct packed_hash){root_node(entry), (enum hash_encoding)entry->form.encoding, 0};
}

/* Gives a name and a value, whether or not the field is due. False after the last. */
static inline bool packed_hash_next(struct packed_hash *hash, struct hash_field *field)
{
    if (hash->next == node_count(hash->leaf))
        return false;
    struct tree_item item = node_item(hash->leaf, hash->next++);
    if (hash->encoding != HASH_HASHTABLE) {
        *field = small_hash_field(hash->encoding, item);
        return true;
    }
    *field = (struct hash_field){.name = hashed_key_name(item.key), .value = item.value};
    return (uint8_t)item.key.data[0] < HASHED_KEY_FREE_PREFIX;
}

#endif
