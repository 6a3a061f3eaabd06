/* Reading rows that are only on disk: in line, or in the background for a waiter.
 *
 * A background read only fills the cache. It is dropped if the row has been cached or the version
 * has changed meanwhile, and one of those is true after any write to the key; so it cannot install
 * a stale row. It reports no error either: the command is run again in line, and meets it there. */
#include "storage/engine/engine.h"
#include "storage/mow/probe.h"

enum {
    MAX_READS_PER_WAITER = 256,
    KEPT_BUFFER_SIZE = 1024 * 1024,
};

struct fetch {
    struct read read;
    struct store *store;
    struct store_waiter *waiter; /* NULL if it has gone */
    struct link waiter_link;
    struct view *view;

    struct table *table; /* good for as long as the view is current; NULL for a bare extent */
    struct probe probe;
    uint32_t block;
    size_t key_size;
    char key[];
};

struct cached_row *cache_stored_row(struct table *table, struct digest digest,
                                    const struct row *row)
{
    struct cached_row *cached = cache_add_row(&table->store->cache, &table->shelf, digest, row->key,
                                              row->payload.size, NULL);
    slice_copy(cached->bytes + cached->key_size, row->payload);
    cached->tag = row->tag;
    cached->due = row->due;
    return cached;
}

static void count_read(struct store *store, size_t size)
{
    store->counters.disk_reads++;
    store->counters.disk_read_bytes += size;
}

/* ---- In line ---- */

/* Tries the probe's candidate and those after it. `*row` is borrowed from the store's reader. */
static enum status read_candidates(struct store *store, struct probe *probe, struct slice key,
                                   struct row *row)
{
    struct row_reader *reader = &store->reader;
    do {
        const struct segment *segment = probe->segment->segment;
        if (reader->segment != segment)
            row_reader_start(reader, segment, segment->row_count);

        /* Pages asked for in order are being walked: read further ahead each time. */
        struct extent before = reader->window.last_read;
        struct extent wanted = segment_block_extent(segment, segment_block_of(segment, probe->row));
        bool walking = segment_holds_pages(segment) && wanted.offset >= before.offset &&
                       wanted.offset <= before.offset + before.size;
        reader->window.read_ahead = walking ? MIN_OF(2 * before.size, 256 * KIB) : 0;

        enum status st = row_reader_get(reader, probe->row, row, &store->error);
        if (reader->window.last_read.offset != before.offset)
            count_read(store, reader->window.last_read.size);
        if (st != STATUS_OK || slice_equal(row->key, key))
            return st;
    } while (probe_next(probe));
    return STATUS_NOT_FOUND;
}

static void shrink_reader(struct store *store)
{
    struct row_reader *reader = &store->reader;
    if (reader->window.bytes.capacity + reader->block.unpacked.capacity > KEPT_BUFFER_SIZE) {
        row_reader_free(reader);
        *reader = (struct row_reader){0};
    }
}

enum status table_locate(struct table *table, const struct row_key *key,
                         struct row_location *location)
{
    struct store *store = table->store;
    const struct cached_row *cached = row_index_find(&table->shelf.index, key->digest);
    *location = (struct row_location){0};
    if (cached != NULL && !cache_row_is_clean(&store->cache, cached))
        return cached->tag != 0 ? STATUS_OK : STATUS_NOT_FOUND;

    struct row row;
    struct probe probe = probe_for(table->stored, key->digest);
    enum status st =
        probe_next(&probe) ? read_candidates(store, &probe, key->bytes, &row) : STATUS_NOT_FOUND;
    if (st == STATUS_OK) {
        const struct member *member = probe.segment->member;
        *location = (struct row_location){true, member->rowset, member->id, probe.row};
    }
    return st;
}

/* ---- In the background ---- */

static struct fetch *fetch_of(struct link *waiter_link)
{
    return CONTAINER_OF(waiter_link, struct fetch, waiter_link);
}

static void end_fetch(struct fetch *fetch, bool failed)
{
    struct store_waiter *waiter = fetch->waiter;
    link_remove(&fetch->waiter_link);
    store_retire_view(fetch->store, fetch->view);
    free(fetch);
    if (waiter == NULL)
        return;
    waiter->read_failed |= failed;
    if (--waiter->pending == 0)
        waiter->wake(waiter);
}

static void read_extent(struct fetch *fetch, struct file *file, struct extent extent)
{
    fetch->read.file = file;
    fetch->read.extent = extent;
    count_read(fetch->store, extent.size);
    reads_add(fetch->store->reads, &fetch->read);
}

static void read_candidate(struct fetch *fetch)
{
    const struct segment *segment = fetch->probe.segment->segment;
    fetch->block = segment_block_of(segment, fetch->probe.row);
    read_extent(fetch, segment->file, segment_block_extent(segment, fetch->block));
}

static bool is_still_wanted(const struct fetch *fetch)
{
    return fetch->table != NULL && fetch->view == fetch->store->view &&
           fetch->table->dropped_in == 0 &&
           row_index_find(&fetch->table->shelf.index, fetch->probe.digest) == NULL;
}

static void count_fetched(const struct fetch *fetch, const struct cached_row *row)
{
    struct store_waiter *waiter = fetch->waiter;
    if (waiter == NULL)
        return;
    waiter->fetched_bytes += cached_row_size(row);
    waiter->overflowed = waiter->fetched_bytes > cache_row_limit(&fetch->store->cache) / 4;
}

static void take_block(struct read *read, const char *bytes)
{
    struct fetch *fetch = CONTAINER_OF(read, struct fetch, read);
    if (bytes == NULL || !is_still_wanted(fetch)) {
        end_fetch(fetch, bytes == NULL);
        return;
    }
    struct block *block = &fetch->store->fetched_block;
    struct error ignored;
    struct row row;
    enum status st =
        block_open(block, fetch->probe.segment->segment, fetch->block, bytes, &ignored);
    if (st == STATUS_OK)
        st = block_get_row(block, fetch->probe.row, &row, &ignored);
    if (st == STATUS_OK && !slice_equal(row.key, slice_of(fetch->key, fetch->key_size))) {
        if (probe_next(&fetch->probe)) {
            read_candidate(fetch);
            return;
        }
        row = (struct row){0}; /* a tombstone, so that the command does not ask again */
    }
    if (st == STATUS_OK)
        count_fetched(fetch, cache_stored_row(fetch->table, fetch->probe.digest, &row));
    buffer_reset(&block->unpacked, KEPT_BUFFER_SIZE);
    end_fetch(fetch, st != STATUS_OK);
}

/* NULL if the waiter has enough under way: it will ask again when those have ended. */
static struct fetch *begin_fetch(struct store *store, struct slice key)
{
    struct store_waiter *waiter = store->waiter;
    if (waiter->pending >= MAX_READS_PER_WAITER)
        return NULL;
    if (waiter->pending++ == 0)
        link_init(&waiter->reads);

    struct fetch *fetch = xmalloc(sizeof *fetch + key.size);
    *fetch = (struct fetch){
        .read.done = take_block,
        .store = store,
        .waiter = waiter,
        .view = view_ref(store->view),
        .key_size = key.size,
    };
    slice_copy(fetch->key, key);
    link_append(&waiter->reads, &fetch->waiter_link);
    return fetch;
}

static bool is_under_way(struct store_waiter *waiter, const struct table *table,
                         struct digest digest)
{
    if (waiter->pending == 0)
        return false;
    LIST_FOR_EACH (at, &waiter->reads) {
        if (digest_equal(fetch_of(at)->probe.digest, digest) && fetch_of(at)->table == table)
            return true;
    }
    return false;
}

void fetch_extent(struct store *store, struct file *file, struct extent extent)
{
    struct fetch *fetch = begin_fetch(store, SLICE(""));
    if (fetch != NULL)
        read_extent(fetch, file, extent);
}

enum status fetch_row(struct table *table, const struct row_key *key, struct cached_row **out)
{
    struct store *store = table->store;
    struct probe probe = probe_for(table->stored, key->digest);
    if (!probe_next(&probe))
        return STATUS_NOT_FOUND;

    if (store->waiter == NULL) {
        struct row row;
        store->counters.cache_misses++;
        enum status st = read_candidates(store, &probe, key->bytes, &row);
        if (st == STATUS_OK)
            *out = cache_stored_row(table, key->digest, &row);
        shrink_reader(store);
        return st;
    }
    struct fetch *fetch =
        is_under_way(store->waiter, table, key->digest) ? NULL : begin_fetch(store, key->bytes);
    if (fetch != NULL) {
        store->counters.cache_misses++;
        fetch->table = table;
        fetch->probe = probe;
        read_candidate(fetch);
    }
    return STATUS_WAIT;
}

struct store_waiter *store_set_waiter(struct store *store, struct store_waiter *waiter)
{
    struct store_waiter *before = store->waiter;
    store->waiter = store->parent == NULL ? waiter : NULL;
    return before;
}

bool store_is_waiting(const struct store *store)
{
    return store->waiter != NULL && store->waiter->pending > 0;
}

void store_waiter_cancel(struct store_waiter *waiter)
{
    for (; waiter->pending > 0; waiter->pending--)
        fetch_of(link_pop(&waiter->reads))->waiter = NULL;
}
