/* Read-only stores, each of which shows one version. */
#include "storage/engine/engine.h"
#include "storage/history.h"

enum {
    /* A running store may remove a file between the reading of its manifest and of that file. */
    OPEN_ATTEMPTS = 8
};

static struct store *open_reader(struct store *store, struct version *version,
                                 const struct view *similar, size_t cache_limit)
{
    struct store *reader = store_create(cache_limit);
    reader->parent = store_root(store);
    struct version *alone = version_alone(version);
    struct view *view = view_open_like(alone, similar);
    store_start_from(reader, view);
    view_unref(view);
    version_unref(alone);
    return reader;
}

struct store *store_open_reader(struct store *store, size_t cache_limit)
{
    return open_reader(store, store->view->version, store->view, cache_limit);
}

struct store *store_open_version(struct store *store, uint64_t number, size_t cache_limit)
{
    struct store *reader = open_reader(store, store_kept_version(store, number), NULL, cache_limit);
    reader->workers = store->workers;
    reader->reads = store->reads;
    return reader;
}

enum status store_open_read_only(struct fs *fs, const char *path, const struct slice *snapshot,
                                 size_t cache_limit, struct store **out, struct error *err)
{
    struct store *store = store_create(cache_limit);
    store->folder = (struct folder){.fs = fs, .path = xstrdup(path)};
    store->deletes = deletes_create(BITMAP_CACHE_SIZE);
    struct view *view = NULL;
    enum status st = STATUS_IO;
    for (int attempt = 0; attempt < OPEN_ATTEMPTS && st != STATUS_OK; attempt++)
        st = manifest_peek(&store->folder, store->deletes, snapshot, &view, err);
    if (st != STATUS_OK) {
        store_close(store);
        return st;
    }
    store_start_from(store, view);
    view_unref(view);
    *out = store;
    return STATUS_OK;
}
