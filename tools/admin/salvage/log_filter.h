/* Rewrites the log for a store that has lost keys. Replayed as it is, an INCR of a lost counter
 * would make it 1. So a command that depends on a lost key is left out, and the keys that it would
 * have changed are lost too; whereas one that replaces a lost key outright brings it back.
 *
 * Invariant: at each point of the new log a key is either lost, and absent, or has the value that
 * it had at that point of the old. */
#ifndef TOOLS_ADMIN_SALVAGE_LOG_FILTER_H
#define TOOLS_ADMIN_SALVAGE_LOG_FILTER_H

#include "storage/salvage.h"
#include "tools/admin/databases.h"

struct log_filter;

/* The rows must have been copied. The new log is no replication stream, so the new catalog must
 * lack NOTE_JOURNAL. */
struct log_filter *log_filter_create(struct salvage *salvage, const struct catalog *catalog);
void log_filter_destroy(struct log_filter *filter);

/* Fits frame_rewriter.rewrite. */
MUST_CHECK enum status log_filter_rewrite(void *filter, struct slice frame, struct buffer *out,
                                          struct error *err);

/* Prints the keys whose fate the log has changed. */
void log_filter_report(const struct log_filter *filter);

#endif
