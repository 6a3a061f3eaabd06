/* The sending side of a full sync: the data of one instant, as a version's own files or as an RDB
 * that a child writes to a nameless file. Either is sent in pieces, so it takes no memory. */
#ifndef KVD_REPLICATION_UPLOAD_H
#define KVD_REPLICATION_UPLOAD_H

#include "kvd/replication/site.h"

struct upload;

/* Between units: commits, and that is the instant. It must end before the store is closed. */
struct upload *upload_start(const struct replication_site *site, bool as_files);

/* Between units: appends the next piece. STATUS_WAIT until the first is ready, and
 * STATUS_NOT_FOUND after the last. */
MUST_CHECK enum status upload_next(struct upload *upload, int64_t now, struct buffer *out,
                                   struct error *err);

/* Accepts NULL. */
void upload_end(struct upload *upload);

#endif
