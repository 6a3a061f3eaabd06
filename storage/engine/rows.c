/* Reading and changing rows and pages in the cache, and lending them out. */
#include <assert.h>

#include "storage/engine/engine.h"
#include "storage/engine/flusher.h"
#include "storage/format/page_digest.h"

enum {
    /* What a changed row takes in its batch's lists and in the flush's. */
    CHANGE_OVERHEAD = 56,
    GARBAGE_PER_COMMAND = 64,
    MAX_DROPPED_TABLES = 1024,
    PREFETCHED_ROW_SIZE = 192,
    PAGE_SLACK = 384,
};

/* ---- Changing ---- */

static struct changes *open_changes(struct table *table)
{
    if (UNLIKELY(table->open_changes == NULL)) {
        struct changes *changes = xcalloc(1, sizeof *changes);
        changes->table = table;
        link_append(&table->changes, &changes->table_link);
        VECTOR_PUSH(&table->store->open->tables, changes);
        table->open_changes = changes;
        table->shelf.open_rows = &changes->rows;
    }
    return table->open_changes;
}

static void count_change(struct table *table, struct digest digest, const struct cached_row *old,
                         const struct row_shape *shape)
{
    struct changes *changes = open_changes(table);
    changes->row_delta += (shape->tag != 0) - (old != NULL && old->tag != 0);
    changes->expiring_delta +=
        row_expires(shape->tag, shape->due) - (old != NULL && row_expires(old->tag, old->due));
    if (old == NULL && !shape->known_absent && table->stored != NULL)
        VECTOR_PUSH(&changes->unsettled, (struct numbered_digest){digest.high, digest.low, 0});
}

static void resize_batch(struct store *store, size_t added, size_t removed)
{
    store->open->row_bytes += added - removed;
    store->open->bytes += added - removed;
    store->cache.unflushed_bytes += added - removed;
}

static void enlist(struct table *table, struct cached_row *row)
{
    struct store *store = table->store;
    cached_row_list *rows = &table->open_changes->rows;
    row->epoch = store->open->epoch;
    row->change_index = (uint32_t)rows->count;
    VECTOR_PUSH(rows, row);
    resize_batch(store, cached_row_size(row), 0);
    store->open->bytes += CHANGE_OVERHEAD;
}

/* A page that changes size gets room to grow, and may shrink as much, before it moves again. */
static size_t page_slack(size_t size)
{
    return MIN_OF(size, PAGE_SLACK);
}

static bool has_place_for(const struct cached_row *row, size_t size, size_t slack)
{
    return size == row->payload_size ||
           (size <= cached_row_room(row) &&
            row->size_class <= cache_class_for(row->key_size, size + 2 * slack));
}

static size_t slack_for(const struct table *table, const struct row_shape *shape)
{
    return table->id == PAGES_TABLE && shape->keep > 0 ? page_slack(shape->size) : 0;
}

/* A new row, in the open batch, in place of `old`. */
static struct cached_row *replace_row(struct table *table, const struct row_key *key,
                                      struct cached_row *old, const struct row_shape *shape)
{
    struct store *store = table->store;
    bool resizes = old != NULL && old->payload_size != shape->size;
    size_t room = shape->size + (resizes ? slack_for(table, shape) : 0);
    struct cached_row *row =
        cache_add_row(&store->cache, &table->shelf, key->digest, key->bytes, room, old);
    if (old != NULL)
        memcpy(row->bytes + row->key_size, old->bytes + old->key_size, shape->keep);

    if (old != NULL && old->epoch == store->open->epoch) {
        row->epoch = old->epoch;
        row->change_index = old->change_index;
        table->open_changes->rows.items[row->change_index] = row;
        resize_batch(store, cached_row_size(row), cached_row_size(old));
        cache_discard(&store->cache, old);
        return row;
    }
    enlist(table, row);
    if (old != NULL && cache_row_is_clean(&store->cache, old))
        cache_discard(&store->cache, old);
    else if (old != NULL)
        VECTOR_PUSH(&flusher_frozen_batch(store, old->epoch)->replaced, old);
    return row;
}

static bool fits_in_place(const struct table *table, const struct cached_row *row,
                          const struct row_key *key, const struct row_shape *shape)
{
    const struct store *store = table->store;
    return (row->epoch == store->open->epoch || cache_row_is_clean(&store->cache, row)) &&
           row->key_size == key->bytes.size &&
           has_place_for(row, shape->size, slack_for(table, shape));
}

static struct cached_row *put_row(struct table *table, const struct row_key *key,
                                  struct cached_row *old, const struct row_shape *shape)
{
    struct store *store = table->store;
    struct batch *batch = store->open;
    assert(shape->keep == 0 ||
           (old != NULL && shape->keep <= old->payload_size && shape->keep <= shape->size));
    store_note_change(store);
    count_change(table, key->digest, old, shape);
    if (old != NULL && (old->tag & ~shape->tag & ROW_OWNS_PAGES) != 0)
        batch->frees_disk = true;

    /* A hint that is already in this batch's heap serves for any later time. */
    bool hinted =
        old != NULL && old->epoch == batch->epoch && old->due != 0 && old->due <= shape->due;
    if (shape->due != 0 && !hinted)
        batch_push_due(batch, (struct due_hint){shape->due, key->digest.high, key->digest.low,
                                                table->shelf.number});

    struct cached_row *row = old;
    if (old == NULL || !fits_in_place(table, old, key, shape))
        row = replace_row(table, key, old, shape);
    else if (row->epoch != batch->epoch)
        enlist(table, row);
    row->payload_size = (uint32_t)shape->size;
    row->tag = shape->tag;
    row->due = shape->due;
    return row;
}

void table_visit_changes(const struct table *table,
                         bool (*visit)(void *context, const struct cached_row *row), void *context)
{
    LIST_FOR_EACH (at, &table->changes) {
        const cached_row_list *rows = &CONTAINER_OF(at, struct changes, table_link)->rows;
        for (size_t i = 0; i < rows->count; i++) {
            if (rows->items[i]->indexed && !visit(context, rows->items[i]))
                return;
        }
    }
}

void table_copy_change(struct table *table, const struct cached_row *row)
{
    struct row from = cached_row_view(row);
    struct row_key key = {from.key, cached_row_digest(row)};
    struct row_shape shape = {from.payload.size, .due = from.due, .tag = from.tag,
                              .known_absent = true};
    slice_copy(put_row(table, &key, NULL, &shape)->bytes + from.key.size, from.payload);
}

/* ---- Lending ---- */

static void hold_row(struct store *store, struct cached_row *row)
{
    if (row->held)
        return;
    row->held = true;
    store->cache.held_bytes += cached_row_size(row);
    VECTOR_PUSH(&store->borrowed, row);
}

/* Lets go of the rows held from `first` on. */
static void let_go(struct store *store, size_t first)
{
    for (size_t i = first; i < store->borrowed.count; i++) {
        store->borrowed.items[i]->held = false;
        store->cache.held_bytes -= cached_row_size(store->borrowed.items[i]);
    }
    store->borrowed.count = first;
}

/* One command is one use, however often it comes back to the row. */
static void use_row(struct store *store, struct cached_row *row)
{
    if (row->held)
        return;
    cache_warm(&store->cache, row);
    row->used_at = store->cache.clock;
}

static void use_page(struct store *store, struct cached_row *page)
{
    if (page->used_at == store->command_number)
        return;
    cache_warm(&store->cache, page);
    page->used_at = store->command_number;
}

static bool needs_relief(const struct store *store)
{
    return cache_is_over_limit(&store->cache) || flusher_must_spill(store);
}

static enum status relieve(struct store *store)
{
    if (store->options.review_cache_limit != NULL)
        store->options.review_cache_limit(store->options.context);
    enum status st = flusher_must_spill(store) ? flusher_spill(store) : STATUS_OK;
    struct cache *cache = &store->cache;
    cache_trim(cache);
    /* An import or one long command gives store_maintain() no turn to hand memory back in. A scan
     * holds on to changed rows, which this would move. */
    if (arena_resident(&cache->arena) > cache->limit + cache->limit / 128 &&
        store->scans_under_way == 0)
        cache_shrink(cache);
    return st;
}

enum status store_release(struct store *store)
{
    let_go(store, 0);
    store->holds.count = 0;
    store->command_number++;
    if (store->cache.garbage.count > 0)
        cache_collect(&store->cache, GARBAGE_PER_COMMAND);

    /* Shelves are few, and a script can drop tables without end. */
    if (UNLIKELY(store->dropped_count > MAX_DROPPED_TABLES)) {
        enum status st = flusher_spill(store);
        while (tables_sweep(store)) {
        }
        return st;
    }
    return LIKELY(!needs_relief(store)) ? STATUS_OK : relieve(store);
}

/* ---- Rows ---- */

static struct cached_row *find_cached(const struct table *table, struct digest digest)
{
    return row_index_find(&table->shelf.index, digest);
}

/* The first use of a row that was fetched has been counted as a miss. */
static void count_hit(struct store *store, const struct cached_row *row)
{
    store->counters.cache_hits += row->heat > 0;
}

static enum status find_row(struct table *table, const struct row_key *key, struct cached_row **out)
{
    *out = find_cached(table, key->digest);
    if (*out == NULL)
        return fetch_row(table, key, out);
    count_hit(table->store, *out);
    return (*out)->tag != 0 ? STATUS_OK : STATUS_NOT_FOUND;
}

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

/* ---- Pages ---- */

static struct row_key page_key(struct page_id id)
{
    return (struct row_key){SLICE(""), page_digest(id.value, id.number)};
}

uint64_t pages_new_value(struct store *store)
{
    VECTOR_PUSH(&store->open->new_values, store->next_value_id);
    return store->next_value_id++;
}

enum status page_get(struct store *store, struct page_id id, struct slice *page)
{
    struct row_key key = page_key(id);
    struct cached_row *cached;
    enum status st = find_row(store->pages, &key, &cached);
    if (st != STATUS_OK)
        return st;
    use_page(store, cached);
    *page = slice_of(cached->bytes, cached->payload_size);
    return STATUS_OK;
}

struct slice page_get_cached(struct store *store, struct page_id id)
{
    struct cached_row *cached = find_cached(store->pages, page_key(id).digest);
    if (cached == NULL)
        return SLICE("");
    count_hit(store, cached);
    use_page(store, cached);
    return slice_of(cached->bytes, cached->payload_size);
}

void page_fetch(struct store *store, struct page_id id)
{
    struct row_key key = page_key(id);
    table_fetch(store->pages, &key);
}

void page_prefetch_slot(const struct store *store, struct page_id id)
{
    row_index_prefetch_slot(&store->pages->shelf.index, page_key(id).digest);
}

void page_prefetch(const struct store *store, struct page_id id, size_t size)
{
    const struct cached_row *page =
        row_index_guess(&store->pages->shelf.index, page_key(id).digest);
    if (page != NULL)
        prefetch_bytes(page, CACHED_ROW_HEADER_SIZE + size);
}

struct slice page_peek(const struct store *store, struct page_id id)
{
    const struct cached_row *cached = find_cached(store->pages, page_key(id).digest);
    return cached != NULL ? slice_of(cached->bytes, cached->payload_size) : SLICE("");
}

/* Nobody asks how many pages there are, so each change claims to know what it replaced. */
static char *put_page(struct store *store, const struct row_key *key, struct cached_row *old,
                      size_t size, size_t keep)
{
    struct row_shape shape = {.size = size, .keep = keep, .tag = PAGE_TAG, .known_absent = true};
    struct cached_row *page = put_row(store->pages, key, old, &shape);
    use_page(store, page);
    return page->bytes;
}

char *page_put(struct store *store, struct page_id id, size_t size)
{
    struct row_key key = page_key(id);
    return put_page(store, &key, find_cached(store->pages, key.digest), size, 0);
}

char *page_edit(struct store *store, const char *page, size_t size)
{
    struct cached_row *old = CONTAINER_OF(page, struct cached_row, bytes);
    assert(old->indexed);
    if (old->epoch == store->open->epoch && has_place_for(old, size, page_slack(size))) {
        store_note_change(store);
        old->payload_size = (uint32_t)size;
        return old->bytes;
    }
    struct row_key key = {SLICE(""), cached_row_digest(old)};
    return put_page(store, &key, old, size, MIN_OF(size, old->payload_size));
}

void page_delete(struct store *store, struct page_id id)
{
    struct row_key key = page_key(id);
    put_row(store->pages, &key, find_cached(store->pages, key.digest),
            &(struct row_shape){.known_absent = true});
}

void page_hold(struct store *store, struct page_id id, size_t *hold)
{
    if (*hold == 0 || *hold > store->holds.count) {
        VECTOR_PUSH(&store->holds, id);
        *hold = store->holds.count;
    }
    store->holds.items[*hold - 1] = id;
}

enum status pages_shed(struct store *store)
{
    if (LIKELY(!needs_relief(store)))
        return STATUS_OK;
    size_t first = store->borrowed.count;
    for (size_t i = 0; i < store->holds.count; i++) {
        struct cached_row *page = find_cached(store->pages, page_key(store->holds.items[i]).digest);
        if (page != NULL)
            hold_row(store, page);
    }
    enum status st = relieve(store);
    let_go(store, first);
    return st;
}
