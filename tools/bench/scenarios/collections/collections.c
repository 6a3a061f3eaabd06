/* Single values that outgrow the budget. Every row has a server of its own. */
#include "tools/bench/scenarios/collections/parts.h"
#include "tools/bench/scenarios/scenario.h"

enum {
    BUDGET_MIB = 256
};

static const struct row {
    const char *name;
    void (*run)(struct server *server);
    const char *commands[2]; /* a server that lacks one sits the row out */
    bool beside_redis;
} rows[] = {
    {"hash", run_huge_hash, {"HSET"}, true},     {"zset", run_huge_sorted_set, {"ZADD"}, true},
    {"list", run_huge_list, {"RPUSH"}, true},    {"rank", run_ranks, {"ZADD", "RPUSH"}, true},
    {"queue", run_worn_queue, {"LPUSH"}, false},
};

static const char *const row_names[] = {"hash", "zset", "list", "rank", "queue", NULL};

static void run_row(struct bench *bench, const struct row *row, enum program_kind contender)
{
    struct server server;
    server_create(&server, bench, contender,
                  (struct server_settings){.budget = bench_budget(bench, BUDGET_MIB * MIB)});
    server_start(&server);
    bool knows_all = true;
    for (size_t i = 0; i < COUNT_OF(row->commands) && row->commands[i] != NULL; i++) {
        if (server_knows(&server, row->commands[i]))
            continue;
        knows_all = false;
        server_note(&server, &(struct metric){.subject = row->name, .name = row->commands[i]},
                    "no such command");
    }
    if (knows_all)
        row->run(&server);
    server_close(&server);
}

static void run_collections(struct bench *bench)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        for (int run = 0; run < bench_runs(bench, 1) && bench_wants(bench, rows[i].name); run++) {
            run_row(bench, &rows[i], PROGRAM_KVD);
            if (rows[i].beside_redis && bench->has[PROGRAM_REDIS])
                run_row(bench, &rows[i], PROGRAM_REDIS);
        }
    }
}

const struct scenario collections_scenario = {
    "collections", "single values of 1 GiB, ranks and a queue within a budget of 256 MiB",
    row_names, run_collections};
