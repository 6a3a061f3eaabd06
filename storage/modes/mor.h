/* What Copy-on-Write shares with Merge-on-Read. */
#ifndef STORAGE_MODES_MOR_H
#define STORAGE_MODES_MOR_H

#include "storage/modes/mode.h"

/* Writes the rows as a log, which takes the progress up to `done`. */
MUST_CHECK enum status mor_append_log(struct partition_flush *flush, double done,
                                      struct error *err);

/* Plans the next step toward file groups with no more than a `tolerated` share of dead rows. The
 * logs are merged in only if `with_logs`. */
MUST_CHECK enum status mor_plan_groups(const struct view_partition *partition, bool with_logs,
                                       double tolerated, size_t group_size,
                                       const struct plan_terms *terms, struct plan *plan,
                                       struct error *err);

#endif
