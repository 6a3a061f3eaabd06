/* Applies the stream that a replica gets from its primary. Its commands run as any client's do, but
 * no rule refuses them and nothing expires meanwhile; and they are logged byte for byte as they
 * came, a whole unit at a time.
 *
 * A command that cannot be applied is never skipped. The link is closed, and the data and the
 * offset stay as they were before its unit. */
#ifndef KVD_EXECUTE_FOLLOWER_H
#define KVD_EXECUTE_FOLLOWER_H

#include "kvd/execute/admission.h"

/* In place of admit_request(). */
enum admission follower_admit(struct executor *executor, struct client *link,
                              const struct invocation *invocation);

/* For a command that gave an error and made no change that stands. */
void follower_note_error(struct executor *executor, struct client *link,
                         const struct invocation *invocation, struct slice reply);

/* After a request has been run, queued or refused. */
void follower_log(struct executor *executor, const struct client *link,
                  const struct invocation *invocation);

/* For bytes that are not a command. */
void follower_refuse_malformed(struct executor *executor, struct client *link, const char *cause);

#endif
