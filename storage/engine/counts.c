/* How many rows a table has: those of the current version, and what each batch adds or removes. */
#include "storage/engine/engine.h"
#include "storage/mow/probe.h"

enum {
    SAMPLES_PER_ESTIMATE = 1024
};

static struct changes *changes_of(struct link *link)
{
    return CONTAINER_OF(link, struct changes, table_link);
}

static struct table_count settled_count(struct table *table)
{
    struct table_count count = {0};
    if (table->stored != NULL)
        count = (struct table_count){table->stored->totals.live_rows,
                                     table->stored->totals.expiring_rows};
    LIST_FOR_EACH (at, &table->changes) {
        count.rows += (uint64_t)changes_of(at)->row_delta;
        count.expiring += (uint64_t)changes_of(at)->expiring_delta;
    }
    return count;
}

static void discount_replaced(void *context, const struct view_segment *segment,
                              struct bitmap *rows)
{
    struct changes *changes = context;
    changes->row_delta -= bitmap_count(rows);
    changes->expiring_delta -= bitmap_count_common(rows, segment->segment->expiring);
    bitmap_unref(rows);
}

/* An unsettled row was not cached, so no earlier batch has its key: whatever it replaced is in the
 * current version, and stays there until its own batch is flushed. */
static enum status settle(struct table *table, struct changes *changes)
{
    if (changes->unsettled.count == 0)
        return STATUS_OK;
    int64_t row_delta = changes->row_delta;
    int64_t expiring_delta = changes->expiring_delta;
    digest_list sought = {0};
    for (size_t i = 0; i < changes->unsettled.count; i++)
        VECTOR_PUSH(&sought, changes->unsettled.items[i]);
    digest_list_sort(&sought);

    enum status st = STATUS_OK;
    const struct view_table *stored = table->stored;
    for (size_t i = 0; stored != NULL && i < stored->rowset_count && st == STATUS_OK; i++)
        st = join_rowset(&stored->rowsets[i], &sought, discount_replaced, changes,
                         &table->store->error);
    VECTOR_FREE(&sought);
    if (st != STATUS_OK) {
        changes->row_delta = row_delta;
        changes->expiring_delta = expiring_delta;
        return st;
    }
    changes->unsettled.count = 0;
    changes->sampled = changes->sampled_replacing = changes->sampled_expiring = 0;
    return STATUS_OK;
}

enum status table_count(struct table *table, struct table_count *count)
{
    LIST_FOR_EACH (at, &table->changes) {
        enum status st = settle(table, changes_of(at));
        if (st != STATUS_OK)
            return st;
    }
    *count = settled_count(table);
    return STATUS_OK;
}

size_t table_unsettled(const struct table *table)
{
    size_t count = 0;
    LIST_FOR_EACH (at, &table->changes)
        count += changes_of(at)->unsettled.count;
    return count;
}

/* Goes by the locators alone, which are seldom wrong. */
static void sample(const struct table *table, struct changes *changes)
{
    size_t end = MIN_OF(changes->unsettled.count, changes->sampled + SAMPLES_PER_ESTIMATE);
    for (; changes->sampled < end; changes->sampled++) {
        struct digest digest = numbered_digest_value(changes->unsettled.items[changes->sampled]);
        struct probe probe = probe_for(table->stored, digest);
        if (probe_next(&probe)) {
            changes->sampled_replacing++;
            changes->sampled_expiring += bitmap_has(probe.segment->segment->expiring, probe.row);
        }
    }
}

struct table_count table_estimate(struct table *table)
{
    struct table_count count = settled_count(table);
    LIST_FOR_EACH (at, &table->changes) {
        struct changes *changes = changes_of(at);
        sample(table, changes);
        if (changes->sampled == 0)
            continue;
        uint64_t all = changes->unsettled.count;
        count.rows -= MIN_OF(count.rows, changes->sampled_replacing * all / changes->sampled);
        count.expiring -=
            MIN_OF(count.expiring, changes->sampled_expiring * all / changes->sampled);
    }
    return count;
}

uint64_t table_committed_rows(const struct store *store, uint32_t id)
{
    const struct view_table *table = view_find_table(store->view, id);
    return table != NULL ? table->totals.live_rows : 0;
}
