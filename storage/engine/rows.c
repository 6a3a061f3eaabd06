/* Reading and changing a table's rows by key. */
#include <assert.h>

#include "storage/engine/editing.h"
#include "storage/engine/lending.h"

enum {
    PREFETCHED_ROW_SIZE = 192
};

struct row_key row_key_of(const struct store *store, struct slice bytes)
{
    return (struct row_key){bytes, digest_of(&store->secret, bytes)};
}

enum status table_get(struct table *table, const struct row_key *key, enum row_use use,
                      struct row *row)
{
    struct cached_row *cached;
    enum status st = find_row(table, key, &cached);
    if (st != STATUS_OK)
        return st;
    *row = cached_row_view(cached);
    if (!slice_equal(row->key, key->bytes))
        return STATUS_NOT_FOUND;
    if (use == ROW_USE)
        use_row(table->store, cached);
    hold_row(table->store, cached);
    return STATUS_OK;
}

char *table_put(struct table *table, const struct row_key *key, const struct row_shape *shape)
{
    assert(shape->tag != 0);
    struct cached_row *old = find_cached(table, key->digest);
    if (old != NULL)
        use_row(table->store, old);
    struct cached_row *row = put_row(table, key, old, shape);
    if (old == NULL)
        use_row(table->store, row);
    hold_row(table->store, row);
    return row->bytes + row->key_size;
}

void table_delete(struct table *table, const struct row_key *key)
{
    put_row(table, key, find_cached(table, key->digest), &(struct row_shape){0});
}

void table_touch(struct table *table, const struct row_key *key)
{
    const struct cached_row *row = find_cached(table, key->digest);
    if (row->epoch != table->store->open->epoch)
        (void)table_put(
            table, key,
            &(struct row_shape){row->payload_size, row->payload_size, row->due, .tag = row->tag});
}

bool table_peek(const struct table *table, const struct row_key *key, struct row *row)
{
    const struct cached_row *cached = find_cached(table, key->digest);
    if (cached == NULL || cached->tag == 0)
        return false;
    *row = cached_row_view(cached);
    return true;
}

void table_prefetch_slot(const struct table *table, const struct row_key *key)
{
    row_index_prefetch_slot(&table->shelf.index, key->digest);
}

void table_prefetch_row(const struct table *table, const struct row_key *key)
{
    const struct cached_row *row = row_index_guess(&table->shelf.index, key->digest);
    if (row != NULL)
        prefetch_bytes(row, PREFETCHED_ROW_SIZE);
}

bool table_seems_cached(const struct table *table, const struct row_key *key)
{
    return row_index_guess(&table->shelf.index, key->digest) != NULL;
}

void table_fetch(struct table *table, const struct row_key *key)
{
    struct cached_row *row;
    if (table->store->waiter != NULL && table->stored != NULL &&
        find_cached(table, key->digest) == NULL) {
        enum status st = fetch_row(table, key, &row);
        assert(st == STATUS_WAIT || st == STATUS_NOT_FOUND);
    }
}

uint32_t table_idle_time(const struct table *table, const struct row_key *key)
{
    return table->store->cache.clock - find_cached(table, key->digest)->used_at;
}

void table_set_idle_time(struct table *table, const struct row_key *key, uint32_t seconds)
{
    find_cached(table, key->digest)->used_at = table->store->cache.clock - seconds;
}

unsigned table_heat(const struct table *table, const struct row_key *key)
{
    return find_cached(table, key->digest)->heat;
}
