/* The rows of the scenario `large` in which some keys are hot. Each gets a loaded server. */
#ifndef TOOLS_BENCH_SCENARIOS_LARGE_SKEW_H
#define TOOLS_BENCH_SCENARIOS_LARGE_SKEW_H

#include "tools/bench/rig/measure.h"
#include "tools/bench/workloads/records.h"

/* Nine reads to one write by Zipf's law, and what a SCAN and a burst then do to the hot keys. */
void run_skewed(struct server *server, struct records *records);

/* The latency of hot keys, alone and while other clients read cold ones. */
void run_hot_among_cold(struct server *server, struct records *records);

#endif
