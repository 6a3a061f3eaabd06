/* The logged effect of a command on a list of fields: it names those that changed, with no
 * condition and no relative time. */
#ifndef KVD_COMMANDS_HASH_FIELD_EFFECT_H
#define KVD_COMMANDS_HASH_FIELD_EFFECT_H

#include "kvd/commands/hash/field_arguments.h"

/* HDEL, HPERSIST or HPEXPIREAT, as the request's action says. The names lie `stride` apart. */
void log_field_action(struct call *call, const struct field_request *request,
                      struct field_list changed, size_t stride);

/* For HSETEX, which changes all of its fields or none. */
void log_field_values(struct call *call, const struct field_request *request);

#endif
