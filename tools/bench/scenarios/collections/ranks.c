#include "tools/bench/rig/measure.h"
#include "tools/bench/scenarios/collections/parts.h"
#include "tools/bench/workloads/sequence.h"

enum {
    SMALL_ELEMENTS = 1000000,
    LARGE_ELEMENTS = 10000000,
    WINDOW = 10000,
    WARMING_VISITS = 3, /* to each position, on average */
    ROUNDS = 3,
    GROWTH_TARGET = 2,
};

#define ROUND_SECONDS 0.5

struct look_up {
    const char *subject;
    struct workload (*workload)(struct sequence *sequence);
};

static struct sequence build(struct server *server, const char *name, bool is_sorted_set,
                             uint32_t count)
{
    struct sequence sequence = {.name = name,
                                .is_sorted_set = is_sorted_set,
                                .text = bench_text(server->bench, STAMP_SIZE),
                                .count = bench_count(server->bench, count),
                                .window = bench_count(server->bench, WINDOW)};
    struct load_plan plan;
    struct workload workload = sequence_build(&sequence, &plan);
    measure_load(server, name, workload, plan);
    return sequence;
}

static void warm(struct server *server, struct look_up look_up, struct sequence *sequence)
{
    struct load_plan plan = {.connections = LOAD_CONNECTIONS,
                             .pipeline = LOAD_PIPELINE,
                             .requests = WARMING_VISITS * sequence->window};
    measure_load(server, "warm the window", look_up.workload(sequence), plan);
}

static double cost_of(struct server *server, struct look_up look_up, struct sequence *sequence,
                      const char *name)
{
    struct load_plan plan = {.connections = LOAD_CONNECTIONS,
                             .pipeline = LOAD_PIPELINE,
                             .seconds = bench_seconds(server->bench, ROUND_SECONDS)};
    double cost =
        measure_load(server, look_up.subject, look_up.workload(sequence), plan).server_cpu_us;
    server_record(
        server, &(struct metric){.subject = look_up.subject, .name = name, .unit = UNIT_US}, cost);
    return cost;
}

static void compare(struct server *server, struct look_up look_up, struct sequence *small,
                    struct sequence *large)
{
    struct metric growth = {look_up.subject, "10M over 1M", UNIT_TIMES, BOUND_AT_MOST,
                            .limit = GROWTH_TARGET};
    measure_settle(server);
    warm(server, look_up, small);
    warm(server, look_up, large);
    for (int round = 0; round < ROUNDS; round++) {
        double small_cost = cost_of(server, look_up, small, "CPU per request at 1M");
        double large_cost = cost_of(server, look_up, large, "CPU per request at 10M");
        server_record(server, &growth, large_cost / small_cost);
    }
}

void run_ranks(struct server *server)
{
    struct sequence small = build(server, "small-zset", true, SMALL_ELEMENTS);
    struct sequence large = build(server, "large-zset", true, LARGE_ELEMENTS);
    compare(server, (struct look_up){"ZRANK", sequence_positions_by_element}, &small, &large);
    compare(server, (struct look_up){"ZRANGE", sequence_elements_by_position}, &small, &large);

    small = build(server, "small-list", false, SMALL_ELEMENTS);
    large = build(server, "large-list", false, LARGE_ELEMENTS);
    compare(server, (struct look_up){"LINDEX", sequence_elements_by_position}, &small, &large);
}
