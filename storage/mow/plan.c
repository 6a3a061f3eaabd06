#include "storage/mow/plan.h"

static const double tolerated_dead_share[] = {
    [EAGER_BUSY] = 0.30,
    [EAGER_IDLE] = 0.20,
    [EAGER_NEARLY_FULL] = 0.10,
    [EAGER_FULL] = 0.02,
};

/* So cheap to rewrite that the rest of the table is no matter. */
#define DEAD_SHARE_OF_SEGMENT 0.70
#define DEAD_SHARE_OVERDUE 0.36

enum {
    ROWSETS_TOLERATED = 36,
    ROWSETS_OVERDUE = 56,
    TIER_RATIO = 4, /* rowsets within this factor of each other are merged together */
    TIER_WIDTH = 8,
    MAX_MERGE_WIDTH = 16,
    OUTPUTS_PER_TABLE = 12, /* reclaiming makes rowsets of about this fraction of the table */
};

static double dead_share(uint64_t dead_bytes, uint64_t file_bytes)
{
    return (double)dead_bytes / (double)file_bytes;
}

static double segment_dead_share(const struct view_segment *segment)
{
    return dead_share(segment->member->dead_bytes, segment->segment->file_size);
}

/* Less than this is not worth a thought. */
static uint64_t trifle(size_t segment_size)
{
    return segment_size / 64;
}

static void add_source(struct compaction_plan *plan, const struct view_segment *segment)
{
    if (!atomic_load(&segment->segment->damaged))
        VECTOR_PUSH(&plan->sources, segment->segment->id);
}

static int compare_by_dead_share(const void *a, const void *b)
{
    double left = segment_dead_share(a);
    double right = segment_dead_share(b);
    return (left < right) - (left > right);
}

static void plan_reclaiming(const struct view_table *table, size_t segment_size,
                            enum eagerness eagerness, struct compaction_plan *plan)
{
    double table_share = dead_share(table->totals.dead_bytes, table->totals.file_bytes);
    double tolerated = tolerated_dead_share[eagerness];
    double least = table_share >= tolerated ? tolerated : DEAD_SHARE_OF_SEGMENT;

    VECTOR(struct view_segment) candidates = {0};
    for (size_t i = 0; i < table->segment_count; i++) {
        const struct view_segment *segment = &table->segments[i];
        if (segment_dead_share(segment) >= least && !atomic_load(&segment->segment->damaged))
            VECTOR_PUSH(&candidates, *segment);
    }
    VECTOR_SORT(&candidates, compare_by_dead_share);

    uint64_t enough = MAX_OF(segment_size, view_live_bytes(&table->totals) / OUTPUTS_PER_TABLE);
    uint64_t live = 0;
    uint64_t dead = 0;
    for (size_t i = 0; i < candidates.count && live < enough; i++) {
        const struct view_segment *segment = &candidates.items[i];
        add_source(plan, segment);
        dead += segment->member->dead_bytes;
        live += segment->segment->file_size - segment->member->dead_bytes;
    }
    if (dead < trifle(segment_size))
        plan->sources.count = 0;
    VECTOR_FREE(&candidates);
}

static int compare_by_size(const void *a, const void *b)
{
    uint64_t left = view_live_bytes(&((const struct view_rowset *)a)->totals);
    uint64_t right = view_live_bytes(&((const struct view_rowset *)b)->totals);
    return compare_numbers(&left, &right);
}

static bool has_damage(const struct view_rowset *rowset)
{
    for (size_t i = 0; i < rowset->segment_count; i++) {
        if (atomic_load(&rowset->segments[i].segment->damaged))
            return true;
    }
    return false;
}

/* How many of the sorted `rowsets` are in a tier with the first. */
static size_t tier_width(const struct view_rowset *rowsets, size_t count, uint64_t floor)
{
    uint64_t limit = MAX_OF(view_live_bytes(&rowsets[0].totals) * TIER_RATIO, floor);
    size_t width = 1;
    while (width < MIN_OF(count, (size_t)MAX_MERGE_WIDTH) &&
           view_live_bytes(&rowsets[width].totals) <= limit)
        width++;
    return width;
}

/* Merges rowsets of like size, so that a row is rewritten only each time its rowset grows manyfold:
 * tiny ones as soon as there are several, others only when the table has too many. */
static void plan_merging(const struct view_table *table, size_t segment_size,
                         struct compaction_plan *plan)
{
    VECTOR(struct view_rowset) rowsets = {0};
    for (size_t i = 0; i < table->rowset_count; i++) {
        if (!has_damage(&table->rowsets[i]))
            VECTOR_PUSH(&rowsets, table->rowsets[i]);
    }
    VECTOR_SORT(&rowsets, compare_by_size);

    bool crowded = rowsets.count > ROWSETS_TOLERATED;
    size_t best = 0;
    size_t best_width = 0;
    for (size_t i = 0; i < rowsets.count && best_width < TIER_WIDTH; i++) {
        if (!crowded && view_live_bytes(&rowsets.items[i].totals) > trifle(segment_size))
            break;
        size_t width = tier_width(rowsets.items + i, rowsets.count - i, trifle(segment_size));
        if (width > best_width) {
            best = i;
            best_width = width;
        }
    }
    for (size_t i = best; best_width >= (crowded ? 2 : TIER_WIDTH) && i < best + best_width; i++) {
        for (size_t j = 0; j < rowsets.items[i].segment_count; j++)
            add_source(plan, &rowsets.items[i].segments[j]);
    }
    VECTOR_FREE(&rowsets);
}

static void start_plan(struct compaction_plan *plan, const struct view_table *table)
{
    plan->table = table->id;
    plan->rowset = 0;
    plan->sources.count = 0;
}

static bool has_too_many_rowsets(const struct view_table *table)
{
    return table->rowset_count > ROWSETS_OVERDUE;
}

static bool is_overdue(const struct view_table *table, size_t segment_size)
{
    const struct view_totals *totals = &table->totals;
    return has_too_many_rowsets(table) ||
           (totals->dead_bytes > 8 * (uint64_t)segment_size &&
            dead_share(totals->dead_bytes, totals->file_bytes) > DEAD_SHARE_OVERDUE);
}

static void plan_table(const struct view_table *table, size_t segment_size,
                       enum eagerness eagerness, struct compaction_plan *plan)
{
    start_plan(plan, table);
    if (!has_too_many_rowsets(table))
        plan_reclaiming(table, segment_size, eagerness, plan);
    if (plan->sources.count == 0)
        plan_merging(table, segment_size, plan);
    VECTOR_SORT(&plan->sources, compare_numbers);
}

void plan_compaction(const struct view *view, size_t segment_size, enum eagerness eagerness,
                     struct compaction_plan *plan)
{
    plan->sources.count = 0;
    for (size_t i = 0; i < view->table_count && plan->sources.count == 0; i++) {
        if (is_overdue(&view->tables[i], segment_size))
            plan_table(&view->tables[i], segment_size, eagerness, plan);
    }
    for (size_t i = 0; i < view->table_count && plan->sources.count == 0; i++)
        plan_table(&view->tables[i], segment_size, eagerness, plan);
}

void plan_full_compaction(const struct view *view, uint64_t horizon, struct compaction_plan *plan)
{
    plan->sources.count = 0;
    for (size_t i = 0; i < view->table_count && plan->sources.count == 0; i++) {
        const struct view_table *table = &view->tables[i];
        bool untidy = false;
        uint64_t rowset = 0;
        start_plan(plan, table);
        for (size_t j = 0; j < table->segment_count; j++) {
            const struct member *member = table->segments[j].member;
            if (member->id >= horizon)
                continue;
            untidy |= member->dead_rows > 0 || (rowset != 0 && rowset != member->rowset);
            rowset = member->rowset;
            VECTOR_PUSH(&plan->sources, member->id);
        }
        if (!untidy)
            plan->sources.count = 0;
    }
    VECTOR_SORT(&plan->sources, compare_numbers);
}

bool compaction_is_overdue(const struct view *view, size_t segment_size)
{
    for (size_t i = 0; i < view->table_count; i++) {
        if (is_overdue(&view->tables[i], segment_size))
            return true;
    }
    return false;
}
