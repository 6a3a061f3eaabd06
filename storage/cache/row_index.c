#include "storage/cache/row_index.h"

#include <assert.h>

enum {
    FULL_PART = INDEX_SLOTS * 3 / 4
};

_Static_assert(INDEX_SLOTS * sizeof(uint64_t) == ARENA_INDEX_PART_SIZE, "a part is one object");
_Static_assert(INDEX_SLOT_BITS + INDEX_CHECK_BITS + INDEX_ADDRESS_BITS == 64, "a slot is a word");

static size_t home_of(uint64_t slot)
{
    return slot >> (64 - INDEX_SLOT_BITS);
}

static size_t entries_of_part(const struct row_index *index, const struct index_entry *entry)
{
    return (size_t)1 << (index->depth - entry->depth);
}

static struct index_entry *first_entry(const struct row_index *index, uint64_t position)
{
    struct index_entry *entry = row_index_entry(index, position);
    return entry - ((size_t)(entry - index->entries) & (entries_of_part(index, entry) - 1));
}

static uint64_t position_of(const struct row_index *index, const struct cached_row *row)
{
    return row_index_position(index, cached_row_digest(row));
}

static void place(struct index_entry *first, uint64_t position, const struct cached_row *row)
{
    assert((uintptr_t)row >> INDEX_ADDRESS_BITS == 0);
    uint64_t slot = row_index_label(first, position) << INDEX_ADDRESS_BITS | (uintptr_t)row;
    size_t at = home_of(slot);
    while (first->slots[at] != 0)
        at = (at + 1) % INDEX_SLOTS;
    first->slots[at] = slot;
    first->count++;
}

static void add_part(struct row_index *index, struct arena *arena, struct index_entry *first,
                     uint32_t depth)
{
    struct index_entry entry = {.slots = arena_allocate_index_part(arena), .depth = depth};
    memset(entry.slots, 0, ARENA_INDEX_PART_SIZE);
    for (size_t i = entries_of_part(index, &entry); i-- > 0;)
        first[i] = entry;
    index->part_count++;
}

static void double_entries(struct row_index *index)
{
    size_t count = (size_t)1 << index->depth++;
    index->entries = xrealloc(index->entries, 2 * count * sizeof *index->entries);
    for (size_t i = count; i-- > 0;)
        index->entries[2 * i] = index->entries[2 * i + 1] = index->entries[i];
}

static void split_part(struct row_index *index, struct arena *arena, uint64_t position)
{
    if (row_index_entry(index, position)->depth == index->depth)
        double_entries(index);
    struct index_entry *first = first_entry(index, position);
    struct index_entry old = *first;
    add_part(index, arena, first, old.depth + 1);
    add_part(index, arena, first + entries_of_part(index, first), old.depth + 1);

    const size_t ahead = 24;
    for (size_t at = 0; at < INDEX_SLOTS; at++) {
        prefetch(slot_row(old.slots[(at + ahead) % INDEX_SLOTS]));
        const struct cached_row *row = slot_row(old.slots[at]);
        if (row != NULL)
            place(first_entry(index, position_of(index, row)), position_of(index, row), row);
    }
    arena_free_index_part(arena, old.slots);
    index->part_count--;
}

void row_index_insert(struct row_index *index, struct arena *arena, struct cached_row *row)
{
    if (index->entries == NULL) {
        index->entries = xmalloc(sizeof *index->entries);
        add_part(index, arena, index->entries, 0);
    }
    uint64_t position = position_of(index, row);
    while (first_entry(index, position)->count >= FULL_PART)
        split_part(index, arena, position);
    place(first_entry(index, position), position, row);
}

static size_t slot_of(const struct index_entry *entry, uint64_t position,
                      const struct cached_row *row)
{
    size_t at = row_index_label(entry, position) >> INDEX_CHECK_BITS;
    while (slot_row(entry->slots[at]) != row) {
        assert(entry->slots[at] != 0);
        at = (at + 1) % INDEX_SLOTS;
    }
    return at;
}

void row_index_replace(struct row_index *index, const struct cached_row *old,
                       struct cached_row *row)
{
    uint64_t position = position_of(index, old);
    const struct index_entry *entry = row_index_entry(index, position);
    entry->slots[slot_of(entry, position, old)] ^= (uintptr_t)old ^ (uintptr_t)row;
}

void row_index_remove(struct row_index *index, const struct cached_row *row)
{
    uint64_t position = position_of(index, row);
    struct index_entry *first = first_entry(index, position);
    uint64_t *slots = first->slots;
    size_t gap = slot_of(first, position, row);

    /* Close the gap with any later slot of the run that would otherwise be cut off from
     * its home. */
    for (size_t at = (gap + 1) % INDEX_SLOTS; slots[at] != 0; at = (at + 1) % INDEX_SLOTS) {
        if ((at - home_of(slots[at])) % INDEX_SLOTS >= (at - gap) % INDEX_SLOTS) {
            slots[gap] = slots[at];
            gap = at;
        }
    }
    slots[gap] = 0;
    first->count--;
}

static bool visit_part(const struct index_entry *entry, uint64_t first, uint64_t last,
                       bool (*visit)(void *context, struct cached_row *row), void *context)
{
    size_t first_home = row_index_label(entry, first) >> INDEX_CHECK_BITS;
    size_t last_home = row_index_label(entry, last) >> INDEX_CHECK_BITS;
    for (size_t at = first_home; at < first_home + INDEX_SLOTS; at++) {
        uint64_t slot = entry->slots[at % INDEX_SLOTS];
        if (slot == 0 && at >= last_home)
            break;
        if (slot == 0 || home_of(slot) < first_home || home_of(slot) > last_home)
            continue;
        struct cached_row *row = slot_row(slot);
        if (row->digest_high >= first && row->digest_high <= last && !visit(context, row))
            return false;
    }
    return true;
}

void row_index_visit(const struct row_index *index, uint64_t first, uint64_t last,
                     bool (*visit)(void *context, struct cached_row *row), void *context)
{
    assert(!index->of_pages);
    while (index->entries != NULL) {
        const struct index_entry *entry = row_index_entry(index, first);
        uint64_t part_last = first | UINT64_MAX >> entry->depth;
        if (!visit_part(entry, first, MIN_OF(last, part_last), visit, context) || part_last >= last)
            return;
        first = part_last + 1;
    }
}

bool row_index_clear_part(struct row_index *index, struct arena *arena,
                          void (*take)(void *context, struct cached_row *row), void *context)
{
    if (index->entries == NULL)
        return false;
    const struct index_entry *entry = &index->entries[index->cleared];
    for (size_t at = 0; at < INDEX_SLOTS; at++) {
        if (entry->slots[at] != 0)
            take(context, slot_row(entry->slots[at]));
    }
    arena_free_index_part(arena, entry->slots);
    index->cleared += entries_of_part(index, entry);
    if (--index->part_count == 0) {
        free(index->entries);
        *index = (struct row_index){.of_pages = index->of_pages};
    }
    return true;
}
