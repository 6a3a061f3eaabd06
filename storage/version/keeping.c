#include "storage/version/keeping.h"

enum {
    /* A shortage takes this fraction of the versions at a time, and more than a flush adds. */
    VERSIONS_PER_SHED = 8
};

void keeping_begin(const struct keeping *keeping, const struct version *base, struct version *draft)
{
    for (size_t i = 0; i < keeping->dropped.count; i++) {
        snapshot_list *snapshots = &history_to_change(draft)->snapshots;
        struct snapshot *dropped =
            snapshots_find(snapshots, buffer_slice(&keeping->dropped.items[i].name));
        if (dropped != NULL)
            snapshots_remove(snapshots, dropped);
    }
    for (size_t i = 0; i < keeping->created.count; i++)
        snapshots_add(&history_to_change(draft)->snapshots,
                      buffer_slice(&keeping->created.items[i].name), SNAPSHOT_PENDING);

    /* After a spill, the last commit has been dealt with. Version 0 was never committed. */
    uint64_t number = base->facts.number;
    if (!base->provisional && number != 0 && number != draft->facts.number &&
        (keeping->keeps_all || history_count_names(history_of(draft), number) > 0))
        history_keep(history_to_change(draft),
                     (struct past_version){version_alone(base), NOT_SUPERSEDED, number});
}

static void note_commit(struct version *draft)
{
    const struct history *history = history_of(draft);
    size_t count = history->past.count;
    if (count > 0 && history->past.items[count - 1].superseded_at == NOT_SUPERSEDED)
        history_to_change(draft)->past.items[count - 1].superseded_at = draft->facts.time;
    for (size_t i = 0; i < history_of(draft)->snapshots.count; i++) {
        if (history_of(draft)->snapshots.items[i].version == SNAPSHOT_PENDING)
            history_to_change(draft)->snapshots.items[i].version = draft->facts.number;
    }
}

static size_t forget_old(const struct keeping *keeping, struct version *draft)
{
    size_t shed = 0;
    size_t to_shed = keeping->is_short ? history_of(draft)->past.count / VERSIONS_PER_SHED + 2 : 0;
    for (;;) {
        const struct history *history = history_of(draft);
        size_t index = history_first_unnamed(history);
        if (index == history->past.count)
            return shed;
        bool is_old = history->past.items[index].superseded_at < keeping->forget_before;
        if (!is_old && shed == to_shed)
            return shed;
        shed += !is_old;
        history_forget(history_to_change(draft), index);
    }
}

static void trim_ledgers(struct version *draft)
{
    const struct history *history = history_of(draft);
    uint64_t needed_after = UINT64_MAX;
    for (size_t i = 0; i < history->past.count; i++)
        needed_after = MIN_OF(needed_after, history->past.items[i].ledger_from);
    for (size_t i = 0; i < draft->members.count; i++) {
        struct member *member = &draft->members.items[i];
        if (member->segment == NULL || !is_ledger(member->run.table) ||
            member->run.sequence > needed_after)
            continue;
        partitions_find_id(&draft->partitions, member->run.table, 0)->reshaped_in = draft->revision;
        version_drop_member(member);
    }
}

size_t keeping_end(const struct keeping *keeping, struct version *draft)
{
    if (draft->provisional)
        return 0;
    note_commit(draft);
    size_t shed = forget_old(keeping, draft);
    trim_ledgers(draft);
    return shed;
}

/* The restore undoes what has changed since `past`, so that counts as changed again. */
static void extend_ledger(const struct version *past, struct version *draft)
{
    if (history_of(draft)->past.count == 0)
        return;
    struct history *history = history_to_change(draft);
    uint64_t from = past->facts.number;
    for (size_t i = history_seek(history, from); i < history->past.count; i++)
        from = MIN_OF(from, history->past.items[i].ledger_from);
    uint64_t *last = &history->past.items[history->past.count - 1].ledger_from;
    *last = MIN_OF(*last, from);
}

void keeping_restore(const struct version *past, struct version *draft)
{
    for (size_t i = draft->partitions.count; i-- > 0;) {
        if (is_ledger(draft->partitions.items[i].table))
            continue;
        version_drop_table(draft, draft->partitions.items[i].table);
        partitions_remove(&draft->partitions, i);
    }
    version_seal(draft);
    for (size_t i = 0; i < past->partitions.count; i++)
        partitions_add(&draft->partitions, &past->partitions.items[i])->reshaped_in =
            draft->revision;
    for (size_t i = 0; i < past->members.count; i++)
        version_share_member(draft, &past->members.items[i]);
    extend_ledger(past, draft);
}

void keeping_free(struct keeping *keeping)
{
    snapshots_free(&keeping->dropped);
    snapshots_free(&keeping->created);
}
