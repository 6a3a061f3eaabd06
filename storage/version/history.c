#include "storage/version/history.h"

const struct history *history_of(const struct version *version)
{
    static const struct history none;
    return version->history != NULL ? version->history : &none;
}

struct history *history_to_change(struct version *draft)
{
    if (draft->history != NULL && atomic_load(&draft->history->references) == 1)
        return draft->history;
    const struct history *old = history_of(draft);
    struct history *copy = xcalloc(1, sizeof *copy);
    atomic_init(&copy->references, 1);
    for (size_t i = 0; i < old->past.count; i++) {
        version_ref(old->past.items[i].version);
        VECTOR_PUSH(&copy->past, old->past.items[i]);
    }
    for (size_t i = 0; i < old->snapshots.count; i++)
        snapshots_add(&copy->snapshots, buffer_slice(&old->snapshots.items[i].name),
                      old->snapshots.items[i].version);
    for (size_t i = 0; i < old->held.count; i++)
        VECTOR_PUSH(&copy->held, old->held.items[i]);
    history_unref(draft->history);
    draft->history = copy;
    return copy;
}

struct history *history_ref(struct history *history)
{
    if (history != NULL)
        atomic_fetch_add(&history->references, 1);
    return history;
}

void history_unref(struct history *history)
{
    if (history == NULL || atomic_fetch_sub(&history->references, 1) > 1)
        return;
    for (size_t i = 0; i < history->past.count; i++)
        version_unref(history->past.items[i].version);
    VECTOR_FREE(&history->past);
    VECTOR_FREE(&history->held);
    snapshots_free(&history->snapshots);
    free(history);
}

static int compare_id_to_held(const void *id, const void *held)
{
    return compare_numbers(id, &((const struct held_segment *)held)->segment->id);
}

static int compare_held(const void *a, const void *b)
{
    return compare_id_to_held(&((const struct held_segment *)a)->segment->id, b);
}

static struct held_segment *find_held(struct held_segment *held, size_t count, uint64_t id)
{
    return count > 0 ? bsearch(&id, held, count, sizeof *held, compare_id_to_held) : NULL;
}

const struct held_segment *history_find_held(const struct history *history, uint64_t segment_id)
{
    return find_held(history->held.items, history->held.count, segment_id);
}

void history_keep(struct history *history, struct past_version past)
{
    VECTOR_PUSH(&history->past, past);
    size_t sorted = history->held.count;
    for (size_t i = 0; i < past.version->members.count; i++) {
        struct segment *segment = past.version->members.items[i].segment;
        struct held_segment *held = find_held(history->held.items, sorted, segment->id);
        if (held != NULL)
            held->holders++;
        else
            VECTOR_PUSH(&history->held, (struct held_segment){segment, 1});
    }
    if (history->held.count > sorted)
        VECTOR_SORT(&history->held, compare_held);
}

void history_forget(struct history *history, size_t index)
{
    struct past_version past = history->past.items[index];
    size_t kept = 0;
    for (size_t i = 0; i < history->held.count; i++) {
        struct held_segment held = history->held.items[i];
        held.holders -= version_find(past.version, held.segment->id) != NULL;
        if (held.holders > 0)
            history->held.items[kept++] = held;
    }
    history->held.count = kept;
    if (index > 0) {
        uint64_t *ledger_from = &history->past.items[index - 1].ledger_from;
        *ledger_from = MIN_OF(*ledger_from, past.ledger_from);
    }
    VECTOR_REMOVE(&history->past, index);
    version_unref(past.version);
}

size_t history_seek(const struct history *history, uint64_t number)
{
    size_t low = 0;
    size_t high = history->past.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (history->past.items[middle].version->facts.number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct past_version *history_find(const struct history *history, uint64_t number)
{
    size_t index = history_seek(history, number);
    bool found =
        index < history->past.count && history->past.items[index].version->facts.number == number;
    return found ? &history->past.items[index] : NULL;
}

size_t history_count_names(const struct history *history, uint64_t number)
{
    size_t names = 0;
    for (size_t i = 0; i < history->snapshots.count; i++)
        names += history->snapshots.items[i].version == number;
    return names;
}

size_t history_first_unnamed(const struct history *history)
{
    /* Both lists are in the order of versions. */
    size_t index = 0;
    for (size_t i = 0; i < history->snapshots.count && index < history->past.count; i++)
        index +=
            history->past.items[index].version->facts.number == history->snapshots.items[i].version;
    return index;
}

struct snapshot *snapshots_find(const snapshot_list *snapshots, struct slice name)
{
    for (size_t i = 0; i < snapshots->count; i++) {
        if (slice_equal(buffer_slice(&snapshots->items[i].name), name))
            return &snapshots->items[i];
    }
    return NULL;
}

void snapshots_add(snapshot_list *snapshots, struct slice name, uint64_t version)
{
    struct snapshot snapshot = {.version = version};
    buffer_append(&snapshot.name, name);
    VECTOR_PUSH(snapshots, snapshot);
}

void snapshots_remove(snapshot_list *snapshots, struct snapshot *snapshot)
{
    size_t index = (size_t)(snapshot - snapshots->items);
    buffer_free(&snapshot->name);
    VECTOR_REMOVE(snapshots, index);
}

void snapshots_free(snapshot_list *snapshots)
{
    for (size_t i = 0; i < snapshots->count; i++)
        buffer_free(&snapshots->items[i].name);
    VECTOR_FREE(snapshots);
}
