/* What all scenarios share: the options, the servers that were found, the cores and the report. */
#ifndef TOOLS_BENCH_RIG_BENCH_H
#define TOOLS_BENCH_RIG_BENCH_H

#include <sched.h>

#include "tools/bench/load/load.h"
#include "tools/bench/rig/options.h"
#include "tools/bench/workloads/text.h"

struct bench {
    const struct options *options;
    const char *scratch;
    struct program programs[CONTENDER_COUNT];
    bool has[CONTENDER_COUNT];
    cpu_set_t all_cpus;
    int server_cpu;
    int load_cpu;
    char *prose;
    int64_t start_ms;

    struct report report; /* of the scenario that is running */
    int failures;
};

/* Borrows `options` and `scratch`, a folder. On success the caller is pinned to the load's core. */
enum status bench_init(struct bench *bench, const struct options *options, const char *scratch,
                       struct error *err);
void bench_free(struct bench *bench);

/* Moves the caller to the load's core, or frees it to run on any. */
void bench_pin(const struct bench *bench, bool pinned);

/* The hardware and the servers' versions, as a Markdown list. */
void bench_print_setting(const struct bench *bench, FILE *out);

void bench_progress(const struct bench *bench, const char *format, ...) PRINTF_LIKE(2, 3);

bool bench_wants(const struct bench *bench, const char *row);

/* These take a scenario's own figure and apply the options to it. A count comes back as a multiple
 * of LOAD_CONNECTIONS, and a budget never as less than a server needs to run at all. */
uint32_t bench_count(const struct bench *bench, uint32_t count);
size_t bench_budget(const struct bench *bench, size_t bytes);
double bench_seconds(const struct bench *bench, double seconds);
int bench_runs(const struct bench *bench, int runs);

/* All connections, with full pipelines, for bench_seconds(). */
struct load_plan bench_timed_plan(const struct bench *bench, double seconds);

static inline struct text bench_text(const struct bench *bench, size_t value_size)
{
    return (struct text){bench->prose, value_size};
}

#endif
