#include "kvd/types/hash_forms.h"

enum {
    TAG_EXPIRY = HASHED_KEY_FREE_PREFIX,
    TAG_SCHEDULE,

    TIME_SIZE = sizeof(uint64_t),
};

static uint64_t count_expiring(const struct tree *tree)
{
    char header[LARGE_HASH_HEADER_SIZE];
    tree_read_header(tree, header);
    return load_le64(header);
}

static void set_count_expiring(struct tree *tree, uint64_t count)
{
    char header[LARGE_HASH_HEADER_SIZE];
    store_le64(header, count);
    tree_write_header(tree, header);
}

uint64_t large_hash_count(const struct tree *tree)
{
    return tree_count(tree) - 2 * count_expiring(tree);
}

static void make_expiry_key(struct prefixed_key *key, const struct tree *tree, struct slice name)
{
    char prefix[1 + HASHED_KEY_POSITION_SIZE] = {(char)TAG_EXPIRY};
    store_be32(prefix + 1, hashed_position(tree, name));
    prefixed_key_make(key, slice_of(prefix, sizeof prefix), name);
}

static enum status read_expiry(struct tree *tree, struct slice key, int64_t *expiry)
{
    struct tree_item item;
    enum status st = tree_find(tree, key, &item, NULL);
    *expiry = st == STATUS_OK ? (int64_t)load_be64(item.value.data) : HASH_NO_EXPIRY;
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}

enum status large_hash_expiry(struct tree *tree, struct slice name, int64_t *expiry)
{
    *expiry = HASH_NO_EXPIRY;
    if (count_expiring(tree) == 0)
        return STATUS_OK;
    struct prefixed_key key;
    make_expiry_key(&key, tree, name);
    enum status st = read_expiry(tree, key.bytes, expiry);
    prefixed_key_free(&key);
    return st;
}

static enum status write_expiry(struct tree *tree, struct slice key, int64_t expiry)
{
    if (expiry == HASH_NO_EXPIRY)
        return tree_remove(tree, key);
    char time[TIME_SIZE];
    store_be64(time, (uint64_t)expiry);
    return tree_put(tree, (struct tree_item){key, slice_of(time, sizeof time)}, NULL);
}

/* Adds the field to the run by time, or takes it out. */
static enum status schedule(struct tree *tree, struct slice name, int64_t expiry, bool add)
{
    if (expiry == HASH_NO_EXPIRY)
        return STATUS_OK;
    char prefix[1 + TIME_SIZE] = {(char)TAG_SCHEDULE};
    store_be64(prefix + 1, (uint64_t)expiry);
    struct prefixed_key key;
    prefixed_key_make(&key, slice_of(prefix, sizeof prefix), name);
    enum status st = add ? tree_put(tree, (struct tree_item){key.bytes, SLICE("")}, NULL)
                         : tree_remove(tree, key.bytes);
    prefixed_key_free(&key);
    return st;
}

static enum status replace_expiry(struct tree *tree, struct slice key, struct slice name,
                                  int64_t expiry)
{
    int64_t old;
    enum status st = read_expiry(tree, key, &old);
    if (st != STATUS_OK || (old == HASH_NO_EXPIRY && expiry == HASH_NO_EXPIRY))
        return st;
    st = schedule(tree, name, old, false);
    if (st == STATUS_OK)
        st = schedule(tree, name, expiry, true);
    if (st == STATUS_OK)
        st = write_expiry(tree, key, expiry);
    if (st == STATUS_OK)
        set_count_expiring(tree, count_expiring(tree) + (expiry != HASH_NO_EXPIRY) -
                                     (old != HASH_NO_EXPIRY));
    return st;
}

enum status large_hash_set_expiry(struct tree *tree, struct slice name, int64_t expiry)
{
    if (expiry == HASH_NO_EXPIRY && count_expiring(tree) == 0)
        return STATUS_OK;
    struct prefixed_key key;
    make_expiry_key(&key, tree, name);
    enum status st = replace_expiry(tree, key.bytes, name, expiry);
    prefixed_key_free(&key);
    return st;
}

enum status large_hash_put(struct tree *tree, struct hash_field field, bool *added)
{
    enum status st = hashed_put(tree, field.name, field.value, added);
    if (st != STATUS_OK || field.expiry == HASH_KEEP_EXPIRY)
        return st;
    return large_hash_set_expiry(tree, field.name, field.expiry);
}

enum status large_hash_remove(struct tree *tree, struct slice name)
{
    enum status st = hashed_remove(tree, name);
    return st == STATUS_OK ? large_hash_set_expiry(tree, name, HASH_NO_EXPIRY) : st;
}

enum status large_hash_earliest(struct tree *tree, struct hash_field *field)
{
    uint64_t expiring = count_expiring(tree);
    if (expiring == 0)
        return STATUS_NOT_FOUND;
    struct tree_item item;
    enum status st = tree_at(tree, tree_count(tree) - expiring, &item);
    if (st != STATUS_OK)
        return st;
    *field = (struct hash_field){
        .name = slice_after(item.key, 1 + TIME_SIZE),
        .expiry = (int64_t)load_be64(item.key.data + 1),
    };
    return STATUS_OK;
}

enum status large_hash_count_due(struct tree *tree, int64_t time, uint64_t *count)
{
    char first_later[1 + TIME_SIZE] = {(char)TAG_SCHEDULE};
    store_be64(first_later + 1, (uint64_t)time + 1);
    uint64_t rank;
    enum status st = tree_rank(tree, slice_of(first_later, sizeof first_later), &rank);
    if (st == STATUS_OK)
        *count = rank - (tree_count(tree) - count_expiring(tree));
    return st;
}
