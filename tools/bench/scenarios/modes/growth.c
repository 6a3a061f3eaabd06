/* How costs grow with the store. In each of two modes, stores of three sizes stand side by side. */
#include "tools/bench/scenarios/modes/parts.h"
#include "tools/bench/scenarios/scenario.h"

#define GROWTH_TARGET 1.5

enum {
    VALUE_SIZE = 50,
    BUDGET_MIB = 512,
    COLD_GET_SECONDS = 3,
    COLD_GET_TURNS = 5,
    OVERWRITE_SECONDS = 180,
};

static const struct size {
    const char *subject;
    uint32_t keys;
} sizes[] = {{"10M keys", 10000000}, {"30M keys", 30000000}, {"100M keys", 100000000}};

enum {
    LARGEST = COUNT_OF(sizes) - 1
};

struct entrant {
    const char *subject;
    struct server server;
    struct records records;
};

static void enter(struct entrant *entrant, struct bench *bench, const struct size *size,
                  enum write_mode mode)
{
    struct records *records = &entrant->records;
    entrant->subject = size->subject;
    records_init(records, LAYOUT_STRINGS, bench_text(bench, VALUE_SIZE),
                 bench_count(bench, size->keys));
    start_in_mode(&entrant->server, bench, BUDGET_MIB * MIB, mode);
    measure_load(&entrant->server, "fill", records_writes(records, ORDER_ASCENDING),
                 records_pass(records));
    finish_writing(&entrant->server);
}

/* Gives the time for each. */
static double read_cold(struct entrant *entrant)
{
    struct cold_measurement cold =
        measure_cold_load(&entrant->server, "cold GET",
                          records_reads(&entrant->records, ORDER_RANDOM), COLD_GET_SECONDS);
    double rate = cold.measurement.load.rate;
    record_by_mode(&entrant->server, entrant->subject, "cold GET", UNIT_RATE, rate);
    return 1 / rate;
}

/* As many as there are keys, time allowing. Gives the CPU time for each, with that of the
 * compaction which they leave to be done: a small store can put off nearly all of it. */
static double overwrite(struct entrant *entrant)
{
    struct server *server = &entrant->server;
    struct records *records = &entrant->records;
    struct load_plan plan = bench_timed_plan(server->bench, OVERWRITE_SECONDS);
    plan.requests = records->count;
    double before_us = measure_cpu_us(server);
    struct load_result load =
        measure_load(server, "overwrite", records_writes(records, ORDER_RANDOM), plan).load;
    finish_writing(server);
    double cost = (measure_cpu_us(server) - before_us) / (double)load.requests;
    record_by_mode(server, entrant->subject, "SET", UNIT_RATE, load.rate);
    record_by_mode(server, entrant->subject, "CPU per SET", UNIT_US, cost);
    record_by_mode(server, entrant->subject, "SETs per key", UNIT_TIMES,
                   (double)load.requests / records->count);
    return cost;
}

static void record_growth(struct entrant *entrants, double (*cost_of)(struct entrant *entrant),
                          const char *name, enum bound bound)
{
    double costs[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        costs[i] = cost_of(&entrants[i]);
    struct server *server = &entrants[LARGEST].server;
    struct metric metric = {write_mode_name(server->mode), name, UNIT_TIMES, bound,
                            .limit = GROWTH_TARGET};
    server_record(server, &metric, costs[LARGEST] / costs[0]);
}

static void leave(struct entrant *entrant, bool is_largest)
{
    struct server *server = &entrant->server;
    measure_sample(server, &entrant->records);
    record_by_mode(server, entrant->subject, "CPU when idle", UNIT_PERCENT,
                   measure_idle_cpu(server));
    server_expect(server, "DBSIZE", entrant->records.count);
    if (is_largest)
        measure_peak_rss(server, write_mode_name(server->mode), "peak RSS");
    server_close(server);
    records_free(&entrant->records);
}

static void run_mode(struct bench *bench, enum write_mode mode)
{
    struct entrant entrants[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        enter(&entrants[i], bench, &sizes[i], mode);
    for (int turn = 0; turn < COLD_GET_TURNS; turn++)
        record_growth(entrants, read_cold, "time per cold GET, 100M keys over 10M", BOUND_AT_MOST);
    record_growth(entrants, overwrite, "CPU per SET, 100M keys over 10M",
                  mode == MODE_MOR ? BOUND_AT_MOST : BOUND_NONE);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        leave(&entrants[i], i == LARGEST);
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
