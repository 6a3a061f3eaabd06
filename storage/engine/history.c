/* Finding, naming and restoring versions. */
#include "storage/history.h"

#include <assert.h>
#include <inttypes.h>

#include "storage/engine/due.h"
#include "storage/engine/flusher.h"

static const struct history *history_in(const struct store *store)
{
    return history_of(store->view->version);
}

/* ---- What there is ---- */

size_t store_version_count(const struct store *store)
{
    return history_in(store)->past.count + !store->view->version->provisional;
}

struct version_info store_version_at(const struct store *store, size_t index)
{
    const struct history *history = history_in(store);
    struct past_version past = {store->view->version, .superseded_at = NOT_SUPERSEDED};
    if (index < history->past.count)
        past = history->past.items[index];
    return (struct version_info){past.version->facts.number, past.version->facts.time,
                                 past.superseded_at, buffer_slice(&past.version->catalog)};
}

struct version *store_kept_version(const struct store *store, uint64_t number)
{
    const struct past_version *past = history_find(history_in(store), number);
    assert(past != NULL || number == store_version(store));
    return past != NULL ? past->version : store->view->version;
}

size_t store_snapshot_count(const struct store *store)
{
    const struct history *history = history_in(store);
    return history->snapshots.count - history_count_names(history, SNAPSHOT_PENDING);
}

static uint64_t bytes_held_alone(const struct store *store, const struct version *version)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < version->members.count; i++) {
        const struct member *member = &version->members.items[i];
        if (version_find(store->view->version, member->id) == NULL &&
            history_find_held(history_in(store), member->id)->holders == 1)
            bytes += member->segment->file_size;
    }
    return bytes;
}

struct snapshot_info store_snapshot_at(const struct store *store, size_t index)
{
    const struct snapshot *snapshot = &history_in(store)->snapshots.items[index];
    const struct version *version = store_kept_version(store, snapshot->version);
    bool has_one_name = history_count_names(history_in(store), snapshot->version) == 1;
    return (struct snapshot_info){buffer_slice(&snapshot->name), snapshot->version,
                                  version->facts.time,
                                  has_one_name ? bytes_held_alone(store, version) : 0};
}

static enum status describe_absence(const struct store *store, struct moment moment,
                                    struct error *err)
{
    struct buffer text = {0};
    if (moment.kind == MOMENT_TIME)
        buffer_printf(&text, "no version is kept for the time %" PRId64, moment.time);
    else if (moment.version > store_version(store))
        buffer_printf(&text, "there is no version %" PRIu64 " yet", moment.version);
    else
        buffer_printf(&text, "version %" PRIu64 " is not kept", moment.version);
    if (store_version_count(store) > 0) {
        struct version_info oldest = store_version_at(store, 0);
        buffer_printf(&text, "; the oldest is version %" PRIu64 ", of the time %" PRId64,
                      oldest.number, oldest.time);
    }
    error_format(err, STATUS_NOT_FOUND, "%.*s", (int)text.size, text.data);
    buffer_free(&text);
    return STATUS_NOT_FOUND;
}

enum status store_find_version(const struct store *store, struct moment moment,
                               struct version_info *found, struct error *err)
{
    if (moment.kind == MOMENT_SNAPSHOT) {
        const struct snapshot *snapshot =
            snapshots_find(&history_in(store)->snapshots, moment.snapshot);
        if (snapshot == NULL || snapshot->version == SNAPSHOT_PENDING)
            return error_set(err, STATUS_NOT_FOUND, "there is no snapshot of that name");
        moment.version = snapshot->version;
    }
    for (size_t i = store_version_count(store); i-- > 0;) {
        *found = store_version_at(store, i);
        if (moment.kind == MOMENT_TIME
                ? found->time <= moment.time &&
                      (moment.time < found->superseded_at || found->superseded_at == NOT_SUPERSEDED)
                : found->number == moment.version)
            return STATUS_OK;
    }
    return describe_absence(store, moment, err);
}

/* ---- Snapshots ---- */

static bool has_snapshot_after(const struct batch *batch, struct slice name, bool before)
{
    return snapshots_find(&batch->keeping.created, name) != NULL ||
           (before && snapshots_find(&batch->keeping.dropped, name) == NULL);
}

bool store_has_snapshot(const struct store *store, struct slice name)
{
    bool has = snapshots_find(&history_in(store)->snapshots, name) != NULL;
    LIST_FOR_EACH (at, flusher_frozen_batches(store))
        has = has_snapshot_after(CONTAINER_OF(at, struct batch, link), name, has);
    return has_snapshot_after(store->open, name, has);
}

static void ask_for_snapshot(struct store *store, struct slice name)
{
    assert(!store_has_snapshot(store, name));
    snapshots_add(&store->open->keeping.created, name, SNAPSHOT_PENDING);
    store_note_change(store);
}

void store_create_snapshot_then(struct store *store, struct slice name, struct store_watch *watch)
{
    ask_for_snapshot(store, name);
    store_commit_then(store, watch);
}

enum status store_create_snapshot(struct store *store, struct slice name, struct error *err)
{
    ask_for_snapshot(store, name);
    return store_commit(store, err);
}

void store_drop_snapshot_then(struct store *store, struct slice name, struct store_watch *watch)
{
    /* It is still in the open batch only if that could not be frozen. */
    struct keeping *keeping = &store->open->keeping;
    struct snapshot *asked = snapshots_find(&keeping->created, name);
    if (asked != NULL)
        snapshots_remove(&keeping->created, asked);
    else
        snapshots_add(&keeping->dropped, name, SNAPSHOT_PENDING);
    store_note_change(store);
    store_commit_then(store, watch);
}

/* ---- Going back ---- */

enum status store_restore(struct store *store, uint64_t number, struct slice catalog,
                          struct error *err)
{
    struct version *past = version_alone(store_kept_version(store, number));
    enum status st = flusher_restore(store, past, catalog, err);
    version_unref(past);
    if (st != STATUS_OK)
        return st;
    tables_start_over(store);
    due_loader_rewind(store->due);
    return STATUS_OK;
}
