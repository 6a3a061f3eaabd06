/* Clients that wait for replicas to acknowledge their writes. */
#ifndef KVD_REPLICATION_WAITS_H
#define KVD_REPLICATION_WAITS_H

#include "kvd/replication/replication.h"

struct wait_request {
    int64_t replicas;
    int64_t timeout_ms; /* 0 for never */

    /* For WAITAOF: the writes must be durable, and the reply starts with whether they are here. */
    bool durable;
    bool durable_here;
};

/* Replies with the number of replicas that have the client's writes: now, if that is enough or the
 * call cannot block, or else once it is. Returns what the handler should. */
enum status waits_add(struct replication *replication, struct call *call,
                      struct wait_request request);

/* Between units: ends the waits that have been met. */
void waits_review(struct replication *replication);

#endif
