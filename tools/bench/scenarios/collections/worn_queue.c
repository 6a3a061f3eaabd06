#include "tools/bench/rig/measure.h"
#include "tools/bench/scenarios/collections/parts.h"
#include "tools/bench/workloads/queue.h"

enum {
    BACKLOG = 1000000,
    VALUE_SIZE = 100,
    WEAR = 50000000, /* pushes, and as many pops */
    RUN_SECONDS = 4,
};

/* "As fast", less the noise between runs. */
#define KEPT_SHARE_TARGET 0.9

static double measure_rate(struct server *server, struct queue *queue, const char *name)
{
    struct metric metric = {.subject = "Queue", .name = name, .unit = UNIT_RATE};
    struct load_plan plan = {.connections = LOAD_CONNECTIONS,
                             .pipeline = LOAD_PIPELINE,
                             .seconds = bench_seconds(server->bench, RUN_SECONDS)};
    double rate = measure_load(server, name, queue_pushes_and_pops(queue), plan).load.rate;
    server_record(server, &metric, rate);
    return rate;
}

void run_worn_queue(struct server *server)
{
    struct queue queue;
    queue_init(&queue, bench_text(server->bench, VALUE_SIZE));
    struct load_plan plan = {.connections = LOAD_CONNECTIONS,
                             .pipeline = LOAD_PIPELINE,
                             .requests = bench_count(server->bench, BACKLOG)};
    measure_load(server, "fill the queue", queue_pushes(&queue), plan);

    double fresh = measure_rate(server, &queue, "rate at the start");
    plan.requests = 2 * (uint64_t)bench_count(server->bench, WEAR);
    measure_load(server, "wear the queue", queue_pushes_and_pops(&queue), plan);
    double worn = measure_rate(server, &queue, "rate after 50M pushes and pops");
    server_expect(server, "LLEN " QUEUE_NAME, queue.pushed - queue.popped);

    struct metric kept = {"Queue", "the second over the first", UNIT_TIMES, BOUND_AT_LEAST,
                          .limit = KEPT_SHARE_TARGET};
    server_record(server, &kept, worn / fresh);
    measure_peak_rss(server, "Queue", "peak RSS");
    queue_free(&queue);
}
