/* A second connection to each side, which hears every keyspace notification and invalidation. */
#ifndef TESTS_DIFFERENTIAL_LISTENER_H
#define TESTS_DIFFERENTIAL_LISTENER_H

#include "tests/differential/duel.h"

/* Also after a restart. */
void listeners_connect(struct duel *duel);

/* Each takes what has been heard since the last call. */
void listeners_compare(struct duel *duel, const struct step *step);
void listeners_discard(struct duel *duel);

#endif
