/* Clients that wait for a key to change. A change only marks the key; once the command, transaction
 * or script that made it has ended, the executor runs each waiting client's command again, in the
 * order that they came. */
#ifndef KVD_BLOCKING_BLOCKING_H
#define KVD_BLOCKING_BLOCKING_H

#include "kvd/client/client.h"
#include "kvd/dispatch/call.h"

struct blocking;

struct blocking *blocking_create(struct keyspace *keyspace, struct clients *clients);
void blocking_destroy(struct blocking *blocking);

/* Runs a blocked client's command. If that does not block again, the client goes on. If
 * `silent`, the reply is dropped, but not the pushes. */
typedef void (*command_retrier)(void *context, struct client *client, const struct slice *argv,
                                size_t argc, bool silent);

bool blocking_has_work(const struct blocking *blocking);
void blocking_serve(struct blocking *blocking, command_retrier retry, void *context);

/* Ends a client's wait as its timeout would, or with `error` if that is not NULL. */
void blocking_interrupt(struct client *client, const char *error);

struct blocking_counts {
    size_t clients;
    size_t clients_with_timeout;
    size_t keys;
};

struct blocking_counts blocking_count(const struct blocking *blocking);

#endif
