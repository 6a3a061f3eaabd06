/* What can be asked of a value of any type. The entry must exist. */
#ifndef KVD_TYPES_VALUE_H
#define KVD_TYPES_VALUE_H

#include "kvd/keyspace/entry.h"

/* As OBJECT ENCODING answers. */
const char *value_encoding_name(struct entry *entry);

/* About what the key would take if all of it were in memory. It reads no page. */
uint64_t value_size(struct entry *entry);

/* Starts reading the page that has a field or member, if it is only on disk and there is a waiter.
 */
void value_fetch_element(struct entry *entry, struct slice name);

/* Gives `to`, another key, a copy of the value and its expiry. `from` may be in the past. */
MUST_CHECK enum status value_duplicate(struct entry *from, struct entry *to);

#endif
