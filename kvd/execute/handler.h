/* Calls one handler, and acts on its status as kvd/dispatch/call.h describes. */
#ifndef KVD_EXECUTE_HANDLER_H
#define KVD_EXECUTE_HANDLER_H

#include "kvd/execute/executor.h"

/* Returns the handler's status. Unless that is STATUS_WAIT, a reply or error has been written, or
 * the client has been set aside. The caller ends the command in the keyspace. */
enum status run_handler(struct executor *executor, struct client *client,
                        const struct invocation *invocation, struct reply *reply, bool nested);

/* Of what that returns: whether the store is to blame, rather than the request. */
static inline bool is_disk_failure(enum status st)
{
    return st != STATUS_OK && st != STATUS_WAIT && st != STATUS_INVALID && st != STATUS_WRONG_TYPE;
}

#endif
