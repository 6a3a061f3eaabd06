#include "storage/version/repartition.h"

#define ANY_PARTITION UINT32_MAX

static bool has_segments(const struct version *draft, uint32_t table, uint32_t partition)
{
    for (size_t i = 0; i < draft->members.count; i++) {
        const struct member *member = &draft->members.items[i];
        if (member->segment != NULL && member->run.table == table &&
            (partition == ANY_PARTITION || member->run.partition == partition))
            return true;
    }
    return false;
}

static void note_reshaped(struct version *draft, uint32_t table)
{
    for (size_t i = 0; i < draft->partitions.count; i++) {
        if (draft->partitions.items[i].table == table)
            draft->partitions.items[i].reshaped_in = draft->revision;
    }
}

/* The partition that the keys of `inner` would have without it. */
static struct partition *enclosing(struct partition *inner)
{
    struct partition *outer = inner - 1;
    while (!slice_starts_with(buffer_slice(&inner->prefix), buffer_slice(&outer->prefix)))
        outer--;
    return outer;
}

static void note_strays(struct partition *partition, uint64_t from)
{
    partition->strays_from = partition->has_strays ? MIN_OF(partition->strays_from, from) : from;
    partition->has_strays = true;
}

static void create(struct version *draft, const struct partition *wanted)
{
    struct partition created = {.table = wanted->table,
                                .mode = wanted->mode,
                                .name = wanted->name,
                                .prefix = wanted->prefix};
    while (partitions_find_id(&draft->partitions, created.table, created.id) != NULL)
        created.id++;
    struct partition *added = partitions_add(&draft->partitions, &created);
    if (added->id != 0 && has_segments(draft, added->table, enclosing(added)->id))
        note_strays(enclosing(added), 0);
    note_reshaped(draft, wanted->table);
}

static void alter(struct version *draft, struct partition *partition,
                  const struct partition *wanted)
{
    if (partition->mode != wanted->mode)
        note_reshaped(draft, partition->table);
    partition->mode = wanted->mode;
    partition->name.size = 0;
    buffer_append(&partition->name, buffer_slice(&wanted->name));
}

/* The two have no key in common, so the files can simply change hands. */
static void dissolve(struct version *draft, struct partition *inner)
{
    struct partition *outer = enclosing(inner);
    uint64_t base_rowset = 0;
    for (size_t i = 0; i < draft->members.count; i++) {
        struct member *member = &draft->members.items[i];
        if (member->segment == NULL || member->run.table != inner->table ||
            member->run.partition != inner->id)
            continue;
        member->run.partition = outer->id;
        if (member->run.id == BASE_RUN)
            member->run.id = base_rowset = base_rowset != 0 ? base_rowset : member->id;
    }
    if (inner->has_strays)
        note_strays(outer, inner->strays_from);
    note_reshaped(draft, inner->table);
}

static bool must_go(struct version *draft, struct partition *partition,
                    const partition_list *wanted)
{
    if (partitions_find(wanted, partition->table, SLICE("")) == NULL)
        return !has_segments(draft, partition->table, ANY_PARTITION);
    if (partitions_find(wanted, partition->table, buffer_slice(&partition->prefix)) != NULL)
        return false;
    dissolve(draft, partition);
    return true;
}

void version_repartition(struct version *draft, const partition_list *wanted)
{
    for (size_t i = 0; i < wanted->count; i++) {
        const struct partition *one = &wanted->items[i];
        struct partition *present =
            partitions_find(&draft->partitions, one->table, buffer_slice(&one->prefix));
        if (present != NULL)
            alter(draft, present, one);
        else
            create(draft, one);
    }
    for (size_t i = draft->partitions.count; i-- > 0;) {
        if (must_go(draft, &draft->partitions.items[i], wanted))
            partitions_remove(&draft->partitions, i);
    }
}
