/* Keeps the first so many of any number of hits, by their sort keys and then by digest. The order
 * is total, so it does not depend on where the rows lie. An absent key comes last, in either
 * direction. */
#ifndef KVD_SEARCH_RANKING_H
#define KVD_SEARCH_RANKING_H

#include "kvd/search/allowance.h"
#include "kvd/search/request.h"
#include "storage/index.h"

struct hit {
    struct row_place place;
    size_t start, end;  /* the owner's */
    struct cell keys[]; /* their texts follow */
};

/* Set the first four, and zero the rest. */
struct ranking {
    const struct sort_key *order;
    size_t key_count;
    uint64_t capacity; /* not 0 */
    struct allowance *allowance;

    VECTOR(struct hit *) hits; /* once full a heap with the last on top, until they are sorted */
    struct buffer folded;
};

/* Puts the keys in the form that is compared, which lasts until the next call. False if a hit with
 * them would not be kept, whatever its digest. */
bool ranking_consider(struct ranking *ranking, struct cell *keys);

/* Copies keys that have just been considered. False if the hit is not kept. */
bool ranking_add(struct ranking *ranking, const struct cell *keys, struct row_place place);

void ranking_sort(struct ranking *ranking);
void ranking_free(struct ranking *ranking);

#endif
