/* What can be asked of a value of any type. The entry must exist. */
#ifndef KVD_TYPES_VALUE_H
#define KVD_TYPES_VALUE_H

#include "kvd/types/hashed_key.h"

/* As OBJECT ENCODING answers. */
const char *value_encoding_name(struct entry *entry);

/* About what the key would take if all of it were in memory. It reads no page. */
uint64_t value_size(struct entry *entry);

/* Opens the value's tree for reading, if it has pages and its fields or members are hashed keys. */
bool value_open_paged_names(struct entry *entry, struct tree *tree);

/* Gives `to`, another key, a copy of the value and its expiry. `from` may be in the past. */
MUST_CHECK enum status value_duplicate(struct entry *from, struct entry *to);

#endif
