/* Chooses what to compact. Dead rows cost disk and rowsets cost a probe each, but rewriting live
 * rows costs more: so a table may be 30% dead, and have a few dozen rowsets. */
#ifndef STORAGE_MOW_PLAN_H
#define STORAGE_MOW_PLAN_H

#include "storage/version/view.h"

/* Segments of one table whose live rows are to become one new rowset. */
struct compaction_plan {
    uint32_t table;
    number_list sources; /* sorted ids; empty for no plan */
    uint64_t rowset;     /* 0 until the first output has an id */
};

/* How few dead rows are worth reclaiming; each more eager than the one before. */
enum eagerness {
    EAGER_BUSY,
    EAGER_IDLE,
    EAGER_NEARLY_FULL,
    EAGER_FULL,
};

/* Leaves the plan empty if nothing is worth doing. */
void plan_compaction(const struct view *view, size_t segment_size, enum eagerness eagerness,
                     struct compaction_plan *plan);

/* Plans for the next table whose segments below id `horizon` are not one rowset without dead rows.
 */
void plan_full_compaction(const struct view *view, uint64_t horizon, struct compaction_plan *plan);

/* Whether compaction has fallen so far behind that writers should wait for it. */
bool compaction_is_overdue(const struct view *view, size_t segment_size);

#endif
