/* What happens to the servers between commands. */
#ifndef TESTS_DIFFERENTIAL_EVENTS_H
#define TESTS_DIFFERENTIAL_EVENTS_H

#include "tests/differential/duel.h"

/* The step is one of: compare, restart, kill, load-kvd-rdb, load-redis-rdb. */
void play_event(struct duel *duel, const struct step *step);

/* After SIGTERM, kvd must exit with 0. */
void stop_kvd(struct duel *duel, int signal_number);

#endif
