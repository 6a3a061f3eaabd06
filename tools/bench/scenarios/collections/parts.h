/* The parts of the scenario "collections". Each gets a running, empty server. */
#ifndef TOOLS_BENCH_SCENARIOS_COLLECTIONS_PARTS_H
#define TOOLS_BENCH_SCENARIOS_COLLECTIONS_PARTS_H

#include "tools/bench/rig/server.h"

/* A value of over 1 GiB is built, read, saved, renamed, deleted, imported and read again. */
void run_huge_hash(struct server *server);
void run_huge_sorted_set(struct server *server);
void run_huge_list(struct server *server);

/* How the cost of a look-up by position grows with the collection. */
void run_ranks(struct server *server);

/* Whether a queue slows down with use. */
void run_worn_queue(struct server *server);

#endif
