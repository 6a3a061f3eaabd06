#include "base/codec.h"
#include "kvd/types/hash_forms.h"

struct hash_field small_hash_field(enum hash_encoding encoding, struct tree_item item)
{
    if (encoding == HASH_LISTPACK)
        return (struct hash_field){item.key, item.value, HASH_NO_EXPIRY};
    struct decoder in = {.rest = item.value};
    int64_t expiry = (int64_t)decode_varint(&in);
    return (struct hash_field){item.key, in.rest, expiry};
}

static enum status find_ranked(struct hash *hash, struct slice name, struct hash_field *field,
                               uint64_t *rank)
{
    struct tree_item item;
    enum status st = tree_find(&hash->tree, name, &item, rank);
    if (st == STATUS_OK)
        *field = small_hash_field(hash_encoding(hash), item);
    return st;
}

enum status small_hash_find(struct hash *hash, struct slice name, struct hash_field *field)
{
    return find_ranked(hash, name, field, NULL);
}

static enum status field_at(struct hash *hash, uint64_t rank, struct hash_field *field)
{
    struct tree_item item;
    enum status st = tree_at(&hash->tree, rank, &item);
    if (st == STATUS_OK)
        *field = small_hash_field(hash_encoding(hash), item);
    return st;
}

enum status small_hash_earliest(struct hash *hash, struct hash_field *field)
{
    if (hash_encoding(hash) == HASH_LISTPACK || tree_count(&hash->tree) == 0)
        return STATUS_NOT_FOUND;
    enum status st = field_at(hash, 0, field);
    return st == STATUS_OK && field->expiry == HASH_NO_EXPIRY ? STATUS_NOT_FOUND : st;
}

/* As in Redis, a field goes before those with the same time, but one without a time goes last. */
static enum status insert_by_time(struct hash *hash, struct tree_item item, int64_t expiry)
{
    uint64_t high = tree_count(&hash->tree);
    uint64_t low = expiry == HASH_NO_EXPIRY ? high : 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct hash_field other;
        enum status st = field_at(hash, middle, &other);
        if (st != STATUS_OK)
            return st;
        if (other.expiry != HASH_NO_EXPIRY && other.expiry < expiry)
            low = middle + 1;
        else
            high = middle;
    }
    return tree_insert_at(&hash->tree, low, item);
}

enum placing {
    PLACE_NEW,
    PLACE_STAY,
    PLACE_MOVE,
};

/* The field's value may be borrowed from the hash. `rank` is where it is now, unless it is new. */
static enum status place(struct hash *hash, struct hash_field field, enum placing how,
                         uint64_t rank)
{
    char expiry[VARINT_MAX_SIZE];
    size_t expiry_size = (size_t)(store_varint(expiry, (uint64_t)field.expiry) - expiry);
    struct prefixed_key value;
    prefixed_key_make(&value, slice_of(expiry, expiry_size), field.value);

    enum status st = STATUS_OK;
    if (how == PLACE_STAY)
        st = tree_set_value_at(&hash->tree, rank, value.bytes);
    if (how == PLACE_MOVE)
        st = tree_remove_range(&hash->tree, rank, 1);
    if (how != PLACE_STAY && st == STATUS_OK)
        st = insert_by_time(hash, (struct tree_item){field.name, value.bytes}, field.expiry);
    prefixed_key_free(&value);
    return st;
}

enum status small_hash_put(struct hash *hash, struct hash_field field, bool *added)
{
    if (hash_encoding(hash) == HASH_LISTPACK)
        return tree_put(&hash->tree, (struct tree_item){field.name, field.value}, added);

    struct hash_field old = {.expiry = HASH_NO_EXPIRY};
    uint64_t rank = 0;
    enum status st = find_ranked(hash, field.name, &old, &rank);
    if (st != STATUS_OK && st != STATUS_NOT_FOUND)
        return st;
    bool is_new = st == STATUS_NOT_FOUND;
    if (added != NULL)
        *added = is_new;

    bool stays = field.expiry == HASH_KEEP_EXPIRY ||
                 (field.expiry == HASH_NO_EXPIRY && old.expiry == HASH_NO_EXPIRY);
    if (stays)
        field.expiry = old.expiry;
    if (is_new)
        return place(hash, field, PLACE_NEW, 0);
    return place(hash, field, stays ? PLACE_STAY : PLACE_MOVE, rank);
}

enum status small_hash_set_expiry(struct hash *hash, struct slice name, int64_t expiry)
{
    struct hash_field old;
    uint64_t rank;
    enum status st = find_ranked(hash, name, &old, &rank);
    if (st != STATUS_OK || (expiry == HASH_NO_EXPIRY && old.expiry == HASH_NO_EXPIRY))
        return st;
    return place(hash, (struct hash_field){name, old.value, expiry}, PLACE_MOVE, rank);
}
