/* Whether a command may run, in the order that Redis asks. */
#ifndef KVD_EXECUTE_ADMISSION_H
#define KVD_EXECUTE_ADMISSION_H

#include "kvd/execute/executor.h"

enum admission {
    ADMIT_RUN,
    ADMIT_REFUSED, /* the error has been written */
    ADMIT_QUEUED,
    ADMIT_PARKED,
};

enum admission admit_request(struct executor *executor, struct client *client,
                             const struct invocation *invocation);

/* Whether a command with these flags must be refused for want of memory or disk, or because the
 * data cannot be saved. If so, writes the error. */
bool refuse_write(const struct executor *executor, uint32_t flags, struct reply *reply);

#endif
