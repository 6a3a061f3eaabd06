/* The load loop: one thread keeps a pipeline in flight on each of many connections.
 *
 * A connection sends its next batch once the last is answered in full. A request's latency runs
 * from the sending of its batch to the arrival of its reply. */
#ifndef TOOLS_BENCH_LOAD_LOAD_H
#define TOOLS_BENCH_LOAD_LOAD_H

#include "tools/bench/load/wire.h"

enum {
    LOAD_CONNECTIONS = 50,
    LOAD_PIPELINE = 32,
};

/* Goes with a request from its writing to the check of its reply. */
struct ticket {
    uint64_t number; /* counts the run's requests from 0; those of a batch are consecutive */
    uint32_t connection;

    /* The workload's to fill. */
    uint32_t key;
    uint32_t generation;
    const void *check_reads; /* memory to prefetch for the check, or NULL */
};

struct workload {
    void *state;
    /* Appends one request. */
    void (*write)(void *state, struct ticket *ticket, struct buffer *out);
    /* Whether the reply is right. A connection's replies come in the order of its requests. */
    bool (*check)(void *state, const struct ticket *ticket, const struct resp_element *answer);
};

/* `requests` or `seconds` must be set, and the first to be reached ends the run. With `requests`
 * alone there is a time limit too, and the run fails if it is reached. */
struct load_plan {
    uint32_t connections; /* at most LOAD_CONNECTIONS */
    uint32_t pipeline;
    uint64_t requests;
    double seconds;
    uint32_t timed_connections; /* if set, the latencies are those of so many first ones */
    const char *greeting;       /* if set, an inline command that each connection starts with */

    /* If set, is called about ten times a second, and ends the run by returning false. */
    bool (*tick)(void *state);
    void *tick_state;
};

struct load_result {
    uint64_t requests;
    double seconds;
    double rate; /* requests a second */
    double p99_ms;
    double p999_ms;
    double own_cpu_us; /* per request */
};

/* Fails at the first wrong reply. Every request that was sent is answered before it succeeds. */
enum status load_run(int port, const struct workload *workload, const struct load_plan *plan,
                     struct load_result *result, struct error *err);

#endif
