/* The steps that cannot be pipelined, because what follows depends on their replies. */
#ifndef TESTS_DIFFERENTIAL_LOCKSTEP_H
#define TESTS_DIFFERENTIAL_LOCKSTEP_H

#include "tests/differential/duel.h"

bool needs_lockstep(const struct step *step);
void play_in_lockstep(struct duel *duel, const struct step *step);

#endif
