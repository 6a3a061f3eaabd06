/* Data that fits the budget, beside Redis and Valkey. All three hold the same data set at once,
 * and take turns on the core. */
#include <math.h>

#include "tools/bench/rig/measure.h"
#include "tools/bench/scenarios/scenario.h"
#include "tools/bench/workloads/queue.h"
#include "tools/bench/workloads/records.h"

enum {
    ELEMENTS = 1000000,
    VALUE_SIZE = 100,
    RUN_SECONDS = 2,
    RUNS = 3,
    MEAN_TARGET = 2,
};

enum data_set {
    DATA_STRINGS = LAYOUT_STRINGS,
    DATA_COUNTERS = LAYOUT_COUNTERS,
    DATA_HASH = LAYOUT_HASH,
    DATA_SORTED_SET = LAYOUT_SORTED_SET,
    DATA_QUEUE,
    DATA_SET_COUNT,
};

/* A server that lacks the command sits the data set out. */
static const struct {
    const char *command;
    const char *note;
} needs[DATA_SET_COUNT] = {
    [DATA_STRINGS] = {"SET", "no SET"},   [DATA_COUNTERS] = {"INCR", "no INCR"},
    [DATA_HASH] = {"HSET", "no HSET"},    [DATA_SORTED_SET] = {"ZADD", "no ZADD"},
    [DATA_QUEUE] = {"LPUSH", "no LPUSH"},
};

static const struct row {
    const char *name;
    const char *subject;
    enum data_set data_set;
    bool writes;
    uint32_t pipeline;
    double target;
} rows[] = {
    {"get", "GET", DATA_STRINGS, false, LOAD_PIPELINE, 2},
    {"get-single", "GET, no pipeline", DATA_STRINGS, false, 1, 1},
    {"set", "SET", DATA_STRINGS, true, LOAD_PIPELINE, 1.5},
    {"set-single", "SET, no pipeline", DATA_STRINGS, true, 1, 1},
    {"incr", "INCR", DATA_COUNTERS, true, LOAD_PIPELINE, 1.5},
    {"hget", "HGET", DATA_HASH, false, LOAD_PIPELINE, 1.5},
    {"hset", "HSET", DATA_HASH, true, LOAD_PIPELINE, 1.5},
    {"zadd", "ZADD", DATA_SORTED_SET, true, LOAD_PIPELINE, 1.5},
    {"push-pop", "LPUSH with RPOP", DATA_QUEUE, true, LOAD_PIPELINE, 1.5},
};

static const char *const row_names[] = {"get",  "get-single", "set",  "set-single", "incr",
                                        "hget", "hset",       "zadd", "push-pop",   NULL};

struct entrant {
    struct server server;
    enum data_set data_set;
    bool takes_part;
    struct records records; /* for all data sets but the queue */
    struct queue queue;
};

static struct metric metric_of(const struct row *row)
{
    return (struct metric){.subject = row->subject,
                           .name = "rate",
                           .unit = UNIT_RATE,
                           .bound = BOUND_RATIO_AT_LEAST,
                           .limit = row->target};
}

static void enter(struct entrant *entrant, struct bench *bench, enum program_kind contender,
                  enum data_set data_set)
{
    struct server *server = &entrant->server;
    struct text text = bench_text(bench, VALUE_SIZE);
    uint32_t count = bench_count(bench, ELEMENTS);
    *entrant = (struct entrant){.data_set = data_set};
    if (data_set == DATA_QUEUE)
        queue_init(&entrant->queue, text);
    else
        records_init(&entrant->records, (enum layout)data_set, text, count);

    server_create(server, bench, contender,
                  (struct server_settings){.budget = bench_budget(bench, GIB)});
    server_start(server);
    entrant->takes_part = server_knows(server, needs[data_set].command);
    struct load_plan plan = {
        .connections = LOAD_CONNECTIONS, .pipeline = LOAD_PIPELINE, .requests = count};
    if (entrant->takes_part)
        measure_load(server, "fill",
                     data_set == DATA_QUEUE ? queue_pushes(&entrant->queue)
                                            : records_writes(&entrant->records, ORDER_ASCENDING),
                     plan);
    server_suspend(server);
}

static struct workload workload_of(struct entrant *entrant, const struct row *row)
{
    if (row->data_set == DATA_QUEUE)
        return queue_pushes_and_pops(&entrant->queue);
    return row->writes ? records_writes(&entrant->records, ORDER_RANDOM)
                       : records_reads(&entrant->records, ORDER_RANDOM);
}

/* A server settles only before a row, so the work that one run defers falls in its next. */
static void take_turn(struct entrant *entrant, const struct row *row, bool is_first)
{
    struct server *server = &entrant->server;
    struct metric metric = metric_of(row);
    if (!entrant->takes_part) {
        server_note(server, &metric, needs[row->data_set].note);
        return;
    }
    server_resume(server);
    if (is_first)
        measure_settle(server);
    struct load_plan plan = {.connections = LOAD_CONNECTIONS,
                             .pipeline = row->pipeline,
                             .seconds = bench_seconds(server->bench, RUN_SECONDS)};
    struct measurement measurement =
        measure_load(server, row->subject, workload_of(entrant, row), plan);
    server_suspend(server);
    measure_record(server, &metric, &measurement);
}

/* Checks that the writes had their effect. */
static void leave(struct entrant *entrant, bool was_written)
{
    struct server *server = &entrant->server;
    server_resume(server);
    if (entrant->takes_part && entrant->data_set == DATA_QUEUE)
        server_expect(server, "LLEN " QUEUE_NAME, entrant->queue.pushed - entrant->queue.popped);
    else if (entrant->takes_part && was_written)
        measure_load(server, "read back", records_reads(&entrant->records, ORDER_ASCENDING),
                     records_pass(&entrant->records));
    server_close(server);
    records_free(&entrant->records);
    queue_free(&entrant->queue);
}

static void run_data_set(struct bench *bench, enum data_set data_set)
{
    const struct row *wanted[COUNT_OF(rows)];
    size_t wanted_count = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (rows[i].data_set == data_set && bench_wants(bench, rows[i].name))
            wanted[wanted_count++] = &rows[i];
    }
    if (wanted_count == 0)
        return;

    struct entrant entrants[PROGRAM_VALKEY + 1];
    size_t count = 0;
    for (int contender = PROGRAM_KVD; contender <= PROGRAM_VALKEY; contender++) {
        if (bench->has[contender])
            enter(&entrants[count++], bench, contender, data_set);
    }
    bool was_written = false;
    for (size_t i = 0; i < wanted_count; i++) {
        was_written |= wanted[i]->writes;
        for (int run = 0; run < bench_runs(bench, RUNS); run++) {
            for (size_t turn = 0; turn < count; turn++)
                take_turn(&entrants[(turn + (size_t)run) % count], wanted[i], run == 0);
        }
    }
    for (size_t i = 0; i < count; i++)
        leave(&entrants[i], was_written);
}

/* Of the pipelined rows' ratios, if all are there. */
static void record_mean(struct report *report)
{
    double log_sum = 0;
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct metric metric = metric_of(&rows[i]);
        if (rows[i].pipeline > 1) {
            log_sum += log(report_ratio(report, &metric));
            count++;
        }
    }
    struct metric mean = {.subject = "Pipelined rows",
                          .name = "geometric mean of the ratios",
                          .unit = UNIT_TIMES,
                          .bound = BOUND_AT_LEAST,
                          .limit = MEAN_TARGET};
    if (!isnan(log_sum))
        report_add(report, &mean, PROGRAM_KVD, exp(log_sum / count));
}

static void run_hot(struct bench *bench)
{
    for (int data_set = 0; data_set < DATA_SET_COUNT; data_set++)
        run_data_set(bench, data_set);
    record_mean(&bench->report);
}

const struct scenario hot_scenario = {
    "hot", "1M keys or elements of 100 B within a budget of 1 GiB", row_names, run_hot};
