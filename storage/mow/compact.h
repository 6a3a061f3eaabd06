/* Compaction, a bounded step at a time. A step copies the next live rows of a plan's sources, in
 * digest order, to new segments of the plan's rowset, and marks them dead where they were. Every
 * step is thus a whole version, and a source goes when its last row has moved. */
#ifndef STORAGE_MOW_COMPACT_H
#define STORAGE_MOW_COMPACT_H

#include "storage/mow/plan.h"
#include "storage/segment/writer.h"

struct moved_rows {
    const struct view_segment *source;
    uint32_t end; /* every live row before this one */
};

/* Zero it and set `base`, which must outlive it. */
struct compaction_step {
    const struct view *base;
    VECTOR(struct moved_rows) moved; /* empty if the plan had nothing left */
    segment_list written;
};

/* The slow half, which may run beside flushes. A source that cannot be read is marked damaged.
 * `bytes_copied` goes up as it works. */
MUST_CHECK enum status compaction_copy(struct compaction_step *step, struct compaction_plan *plan,
                                       struct segment_supply *supply, const atomic_bool *stopping,
                                       _Atomic uint64_t *bytes_copied, struct error *err);

/* The quick half: applies the step to a draft of `latest`. Rows that have died since the step's
 * base are marked dead in their new place too. */
MUST_CHECK enum status compaction_install(const struct compaction_step *step,
                                          const struct compaction_plan *plan,
                                          const struct view *latest, struct version *draft,
                                          struct error *err);

void compaction_step_free(struct compaction_step *step);

#endif
