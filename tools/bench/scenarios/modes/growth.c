/* How costs grow with the store. In each of two modes one store is filled in stages, and measured
 * after each. */
#include "tools/bench/scenarios/modes/parts.h"
#include "tools/bench/scenarios/scenario.h"

#define GROWTH_TARGET 1.5

enum {
    VALUE_SIZE = 50,
    BUDGET_MIB = 512,
    COLD_GET_SECONDS = 10,
    OVERWRITE_SECONDS = 180,
};

static const struct stage {
    const char *subject;
    uint32_t keys;
} stages[] = {{"10M keys", 10000000}, {"30M keys", 30000000}, {"100M keys", 100000000}};

/* Times per request, in microseconds. */
struct costs {
    double cold_get;
    double set;
};

static void fill(struct server *server, struct records *records, const struct stage *stage)
{
    uint32_t count = bench_count(server->bench, stage->keys);
    struct load_plan plan = records_pass(records);
    plan.requests = count - records->first;
    records->count = count;
    measure_load(server, "fill", records_writes(records, ORDER_ASCENDING), plan);
    records->first = count;
    finish_writing(server);
}

/* As many as there are keys, time allowing. Gives the CPU time for each, with that of the
 * compaction which they leave to be done: a small store can put off nearly all of it. */
static double overwrite(struct server *server, struct records *records, const struct stage *stage)
{
    struct load_plan plan = bench_timed_plan(server->bench, OVERWRITE_SECONDS);
    plan.requests = records->count;
    double before_us = measure_cpu_us(server);
    struct load_result load =
        measure_load(server, "overwrite", records_writes(records, ORDER_RANDOM), plan).load;
    finish_writing(server);
    double cost = (measure_cpu_us(server) - before_us) / (double)load.requests;
    record_by_mode(server, stage->subject, "SET", UNIT_RATE, load.rate);
    record_by_mode(server, stage->subject, "CPU per SET", UNIT_US, cost);
    record_by_mode(server, stage->subject, "SETs per key", UNIT_TIMES,
                   (double)load.requests / records->count);
    return cost;
}

static struct costs measure_stage(struct server *server, struct records *records,
                                  const struct stage *stage)
{
    fill(server, records, stage);
    struct cold_measurement cold = measure_cold_load(
        server, "cold GET", records_reads(records, ORDER_RANDOM), COLD_GET_SECONDS);
    record_by_mode(server, stage->subject, "cold GET", UNIT_RATE, cold.measurement.load.rate);
    double set = overwrite(server, records, stage);
    measure_sample(server, records);
    record_by_mode(server, stage->subject, "CPU when idle", UNIT_PERCENT, measure_idle_cpu(server));
    return (struct costs){1e6 / cold.measurement.load.rate, set};
}

static void record_growth(struct server *server, struct costs first, struct costs last)
{
    bool is_mor = server->mode == MODE_MOR;
    const char *subject = is_mor ? "mor" : "mow";
    struct metric metric = {subject, "time per cold GET, 100M keys over 10M", UNIT_TIMES,
                            BOUND_AT_MOST, .limit = GROWTH_TARGET};
    server_record(server, &metric, last.cold_get / first.cold_get);
    metric.name = "CPU per SET, 100M keys over 10M";
    metric.bound = is_mor ? BOUND_AT_MOST : BOUND_NONE;
    server_record(server, &metric, last.set / first.set);
    measure_peak_rss(server, subject, "peak RSS");
}

static void run_mode(struct bench *bench, enum write_mode mode)
{
    struct records records;
    records_init(&records, LAYOUT_STRINGS, bench_text(bench, VALUE_SIZE),
                 bench_count(bench, stages[COUNT_OF(stages) - 1].keys));
    struct server server;
    start_in_mode(&server, bench, BUDGET_MIB * MIB, mode);
    struct costs costs[COUNT_OF(stages)];
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        costs[i] = measure_stage(&server, &records, &stages[i]);
    server_expect(&server, "DBSIZE", records.count);
    record_growth(&server, costs[0], costs[COUNT_OF(stages) - 1]);
    server_close(&server);
    records_free(&records);
}

static void run_growth(struct bench *bench)
{
    for (int run = 0; run < bench_runs(bench, 1); run++) {
        if (bench_wants(bench, "grow-mow"))
            run_mode(bench, MODE_MOW);
        if (bench_wants(bench, "grow-mor"))
            run_mode(bench, MODE_MOR);
    }
}

static const char *const row_names[] = {"grow-mow", "grow-mor", NULL};

const struct scenario growth_scenario = {
    "growth", "10M to 100M keys of 50 B within a budget of 512 MiB", row_names, run_growth};
