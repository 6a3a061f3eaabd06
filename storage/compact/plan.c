#include "storage/compact/plan.h"

void plan_start(struct plan *plan, enum plan_kind kind, const struct view_partition *partition)
{
    plan->kind = kind;
    plan->table = partition->definition->table;
    plan->partition = partition->definition->id;
    plan->range = ALL_DIGESTS;
    plan->sequence = 0;
    plan->pieces = 1;
    plan->sources.count = plan->outputs.count = 0;
}

void plan_free(struct plan *plan)
{
    VECTOR_FREE(&plan->sources);
    VECTOR_FREE(&plan->outputs);
}

bool run_is_damaged(const struct view_run *run)
{
    for (size_t i = 0; i < run->segment_count; i++) {
        if (segment_is_damaged(&run->segments[i]))
            return true;
    }
    return false;
}
