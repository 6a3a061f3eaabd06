/* A file group is a segment of the base rowset, with the digests from the end of the one before up
 * to its own last. What lies beyond the last group is the tail. */
#include "storage/compact/plan.h"
#include "storage/read/merge.h"
#include "storage/read/patcher.h"

/* In groups. Neighbours are joined while they are within the first, and a tail within the second
 * joins the last group. */
#define SMALL_GROUPS 0.5
#define SMALL_TAIL 0.25

struct groups {
    const struct view_partition *partition;
    const struct view_run *base;
    size_t count;
    size_t size;
    bool damaged; /* some segment that has been weighed */
};

/* Index `count` is the tail. */
static struct digest_range range_of(const struct groups *groups, size_t index)
{
    struct digest_range range = ALL_DIGESTS;
    if (index > 0)
        range.first = digest_after(groups->base->segments[index - 1].last);
    if (index < groups->count)
        range.last = groups->base->segments[index].last;
    return range;
}

/* How many groups the rows of a range would fill, if none of them hid another. */
static double weigh(struct groups *groups, struct digest_range range)
{
    double weight = 0;
    struct view_runs runs = view_row_runs(groups->partition);
    for (const struct view_run *run = runs.runs; run < runs.runs + runs.count; run++) {
        size_t end = MIN_OF(view_run_seek(run, range.last) + 1, run->segment_count);
        for (size_t i = view_run_seek(run, range.first); i < end; i++) {
            const struct segment *segment = run->segments[i].segment;
            uint32_t rows =
                view_live_rows_in(&run->segments[i], segment_rows_within(segment, range));
            double by_size = (double)segment->file_size / segment->row_count / (double)groups->size;
            weight += rows * MAX_OF(by_size, 1.0 / SEGMENT_MAX_ROWS);
            groups->damaged |= rows > 0 && segment_is_damaged(&run->segments[i]);
        }
    }
    return weight;
}

static bool joins_next(struct groups groups, size_t next, double weight)
{
    double added = weigh(&groups, range_of(&groups, next));
    return !groups.damaged &&
           (next < groups.count ? weight + added <= SMALL_GROUPS : added <= SMALL_TAIL);
}

void plan_group_at(const struct view_partition *partition, struct digest digest, size_t group_size,
                   struct plan *plan)
{
    struct groups groups = {partition, view_find_base(partition), .size = group_size};
    size_t index = 0;
    if (groups.base != NULL) {
        groups.count = groups.base->segment_count;
        index = view_run_seek(groups.base, digest);
    }
    if (index > 0 && index == groups.count && joins_next(groups, index, 0))
        index--;

    struct digest_range range = range_of(&groups, index);
    while (index < groups.count && joins_next(groups, index + 1, weigh(&groups, range)))
        range.last = range_of(&groups, ++index).last;
    double weight = weigh(&groups, range);
    if (groups.damaged)
        return;
    plan_start(plan, PLAN_GROUP, partition);
    plan->range = range;
    plan->pieces = (uint64_t)weight + 1;
}

static bool is_covered(const struct plan_terms *terms, const struct view_segment *segment)
{
    return terms->horizon == 0 || segment->member->id < terms->horizon;
}

enum status plan_absorbing(const struct view_partition *partition, struct view_runs runs,
                           size_t group_size, const struct plan_terms *terms, struct plan *plan,
                           struct error *err)
{
    enum status st = STATUS_OK;
    struct array_reader reader = {0};
    struct digest lowest = ALL_DIGESTS.last;
    bool found = false;
    for (size_t i = 0; i < runs.count && st == STATUS_OK; i++) {
        const struct view_segment *first = runs.runs[i].segments;
        if (!is_covered(terms, first) || segment_is_damaged(first))
            continue;
        struct digest digest;
        array_reader_start(&reader, first->segment, first->segment->digests);
        st = read_digest(&reader, bitmap_first_absent(first->dead), &digest, err);
        blame_segment(first->segment, st);
        if (st == STATUS_OK && digest_less(digest, lowest))
            lowest = digest;
        found = true;
    }
    array_reader_free(&reader);
    if (st == STATUS_OK && found)
        plan_group_at(partition, lowest, group_size, plan);
    return st;
}

void plan_cleaning(const struct view_partition *partition, double tolerated, size_t group_size,
                   const struct plan_terms *terms, struct plan *plan)
{
    const struct view_run *base = view_find_base(partition);
    for (size_t i = 0; base != NULL && i < base->segment_count && plan->kind == PLAN_NONE; i++) {
        const struct view_segment *group = &base->segments[i];
        if (is_covered(terms, group) &&
            (group->member->dead_rows > tolerated * group->segment->row_count ||
             deltas_weigh(group) > 0))
            plan_group_at(partition, group->last, group_size, plan);
    }
}

struct view_runs loose_rowsets(const struct view_partition *partition)
{
    struct view_runs loose = {.runs = xcalloc(partition->rowsets.count, sizeof *loose.runs)};
    for (size_t i = 0; i < partition->rowsets.count; i++) {
        if (partition->rowsets.runs[i].label->id != BASE_RUN)
            loose.runs[loose.count++] = partition->rowsets.runs[i];
    }
    return loose;
}
