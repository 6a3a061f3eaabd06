/* A worn queue takes turns with fresh ones, so that the machine's moods touch both alike. */
#include "tools/bench/rig/measure.h"
#include "tools/bench/scenarios/collections/parts.h"
#include "tools/bench/workloads/queue.h"

enum {
    BACKLOG = 1000000,
    VALUE_SIZE = 100,
    WEAR = 50000000, /* pushes, and as many pops */
    TURNS = 5,
    RUN_SECONDS = 2,
};

/* "As fast", less the noise between runs. */
#define KEPT_SHARE_TARGET 0.9

static const struct metric fresh_rate = {"Queue", "rate when fresh", .unit = UNIT_RATE};
static const struct metric worn_rate = {"Queue", "rate after 50M pushes and pops",
                                        .unit = UNIT_RATE};

static struct load_plan plan_of(uint64_t requests)
{
    return (struct load_plan){LOAD_CONNECTIONS, LOAD_PIPELINE, .requests = requests};
}

static void fill(struct server *server, struct queue *queue)
{
    queue_init(queue, bench_text(server->bench, VALUE_SIZE));
    measure_load(server, "fill the queue", queue_pushes(queue),
                 plan_of(bench_count(server->bench, BACKLOG)));
}

static void measure_rate(struct server *server, struct queue *queue, const struct metric *metric)
{
    measure_settle(server);
    struct measurement measurement =
        measure_load(server, metric->name, queue_pushes_and_pops(queue),
                     bench_timed_plan(server->bench, RUN_SECONDS));
    server_expect(server, "LLEN " QUEUE_NAME, queue->pushed - queue->popped);
    server_record(server, metric, measurement.load.rate);
}

/* On a new server each time, as a run is itself wear. */
static void measure_fresh_rate(struct server *worn)
{
    struct server server;
    struct queue queue;
    server_suspend(worn);
    server_create(&server, worn->bench, worn->contender, worn->settings);
    server_start(&server);
    fill(&server, &queue);
    measure_rate(&server, &queue, &fresh_rate);
    worn->failed |= server.failed;
    queue_free(&queue);
    server_close(&server);
    server_resume(worn);
}

void run_worn_queue(struct server *server)
{
    struct queue queue;
    fill(server, &queue);
    measure_load(server, "wear the queue", queue_pushes_and_pops(&queue),
                 plan_of(2 * (uint64_t)bench_count(server->bench, WEAR)));
    for (int turn = 0; turn < TURNS; turn++) {
        measure_fresh_rate(server);
        measure_rate(server, &queue, &worn_rate);
    }

    const struct report *report = &server->bench->report;
    struct metric kept = {"Queue", "the second over the first", UNIT_TIMES, BOUND_AT_LEAST,
                          .limit = KEPT_SHARE_TARGET};
    server_record(server, &kept,
                  report_median(report, &worn_rate, server->contender) /
                      report_median(report, &fresh_rate, server->contender));
    measure_peak_rss(server, "Queue", "peak RSS");
    queue_free(&queue);
}
