/* Comparisons of whole values. */
#ifndef TESTS_DIFFERENTIAL_CONTENTS_H
#define TESTS_DIFFERENTIAL_CONTENTS_H

#include "tests/differential/duel.h"

/* Compares every key of every database, and leaves database 0 selected. */
void compare_contents(struct duel *duel);

/* Requires that Redis restores `payload` to the value that it has under `key`. */
void check_payload(struct duel *duel, struct slice key, struct slice payload);

/* Whether Redis takes the payload. It can refuse its own, as it can its own snapshot. */
bool redis_restores(struct duel *duel, struct slice payload);

#endif
