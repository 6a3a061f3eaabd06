/* How recently or how often each key has been used, for choosing what to evict. Rows on disk keep
 * no such record, so this is a sketch: a few bytes a key, by digest, in which some keys share a
 * slot and so seem more used than they are. */
#ifndef KVD_KEYSPACE_USAGE_H
#define KVD_KEYSPACE_USAGE_H

#include "storage/format/row.h"

enum usage_kind {
    USAGE_NONE,
    USAGE_LAST_USE,
    USAGE_LAST_CHANGE,
    USAGE_FREQUENCY,
};

/* A zeroed one is of USAGE_NONE. */
struct usage {
    enum usage_kind kind;
    uint16_t *slots;
    unsigned bits; /* there are 2^bits slots */
    uint64_t uses;
    uint16_t clock;
};

/* Grows to suit that many keys, within `max_bytes`. A change of kind forgets all. */
void usage_prepare(struct usage *usage, enum usage_kind kind, uint64_t key_count, size_t max_bytes);
void usage_free(struct usage *usage);

void usage_note(struct usage *usage, struct digest digest);

/* The lower, the sooner the key should go. */
int64_t usage_worth(const struct usage *usage, struct digest digest);

#endif
