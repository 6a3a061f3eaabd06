/* Takes the stream into a nameless file while an RDB is imported, and gives it back afterwards.
 * Otherwise Redis would hold all of it in memory for that long, or give up on the replica. */
#ifndef KVD_REPLICATION_SPOOL_H
#define KVD_REPLICATION_SPOOL_H

#include "kvd/net/channel.h"
#include "kvd/replication/site.h"

struct spool;

struct spool *spool_create(const struct replication_site *site);

/* Accepts NULL. */
void spool_destroy(struct spool *spool);

/* Takes what has come. If the disk or the connection fails it takes no more, and loses nothing. */
void spool_fill(struct spool *spool, struct channel *channel);

/* Gives the primary's client more input, if it is ready for it. STATUS_WAIT until it has had all,
 * and may read its connection. */
MUST_CHECK enum status spool_drain(struct spool *spool, struct client *client, struct error *err);

#endif
