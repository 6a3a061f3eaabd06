/* A job queue: BullMQ itself, run by Node.js on the load's core. */
#include "tools/bench/rig/measure.h"
#include "tools/bench/scenarios/scenario.h"
#include "tools/launch/files.h"
#include "tools/launch/process.h"

enum {
    JOBS = 30000,
    RUNS = 3,
    PATIENCE_MS = 600000,
};

static const char loop_source[] = {
#include "tools/bench/bullmq_loop.inc"
    0};

/* Leaves what it printed in `output`. */
static enum status run_node(const struct bench *bench, const char *source, int port, uint32_t jobs,
                            struct buffer *output, struct error *err)
{
    char *path = xasprintf("%s/node.log", bench->scratch);
    char *port_text = xasprintf("%d", port);
    char *jobs_text = xasprintf("%u", jobs);
    const char *const argv[] = {"env", "node", "--eval", source, port_text, jobs_text, NULL};
    struct process_plan plan = {.path = "/usr/bin/env", .argv = argv, .cpu = bench->load_cpu};
    pid_t pid = 0;
    enum status status = process_spawn_to_file(plan, path, &pid, err);
    int exit_status = status == STATUS_OK ? process_finish(pid, PATIENCE_MS) : 0;
    if (status == STATUS_OK)
        status = whole_file_read(path, output, err);
    if (status == STATUS_OK && exit_status != 0)
        status = error_set(err, STATUS_IO, "Node.js ended with %d: %s", exit_status, output->data);

    free(jobs_text);
    free(port_text);
    free(path);
    return status;
}

static bool has_bullmq(const struct bench *bench)
{
    struct buffer output = {0};
    struct error ignored;
    enum status status = run_node(bench, "require.resolve('bullmq')", 0, 0, &output, &ignored);
    buffer_free(&output);
    return status == STATUS_OK;
}

static const struct metric rate = {"BullMQ", "jobs added and done", .unit = UNIT_RATE};
static const struct metric cost = {"BullMQ", "server's CPU per job", .unit = UNIT_US};

static void run_loop(struct bench *bench, enum program_kind contender)
{
    uint32_t jobs = bench_count(bench, JOBS);
    struct server server;
    server_create(&server, bench, contender,
                  (struct server_settings){.budget = bench_budget(bench, GIB)});
    server_start(&server);

    struct buffer output = {0};
    struct error err;
    double seconds = 0;
    double start_cpu_us = measure_cpu_us(&server);
    if (!server.failed &&
        server_check(&server,
                     run_node(bench, loop_source, server.instance.port, jobs, &output, &err), &err))
        seconds = strtod(buffer_slice(&output).data, NULL);
    if (seconds <= 0)
        server_fail(&server, "Node.js printed no time, but: %s", buffer_slice(&output).data);
    server_record(&server, &rate, jobs / seconds);
    server_record(&server, &cost, (measure_cpu_us(&server) - start_cpu_us) / jobs);
    buffer_free(&output);
    server_close(&server);
}

static void run_jobs(struct bench *bench)
{
    if (!has_bullmq(bench)) {
        report_note(&bench->report, &rate, PROGRAM_KVD, "needs Node.js, and BullMQ in NODE_PATH");
        return;
    }
    for (int run = 0; run < bench_runs(bench, RUNS); run++) {
        for (int contender = PROGRAM_KVD; contender <= PROGRAM_VALKEY; contender++) {
            if (bench->has[contender])
                run_loop(bench, contender);
        }
    }
}

static const char *const row_names[] = {"bullmq", NULL};

const struct scenario jobs_scenario = {"jobs", "a BullMQ queue with its worker", row_names,
                                       run_jobs};
