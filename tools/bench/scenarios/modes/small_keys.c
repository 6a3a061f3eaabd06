/* What mor saves by looking nothing up. It and mow overwrite copies of one compacted store. */
#include "tools/bench/scenarios/modes/parts.h"

enum {
    BUDGET_MIB = 256
};

struct trial {
    const char *subject;
    uint32_t keys;
    double seconds;
    bool is_cold; /* the page cache must not hold the digests that the budget cannot */
    double target;
};

static void record_detail(struct server *server, const struct trial *trial,
                          const char *const names[2], enum unit unit, double sample)
{
    struct metric metric = {trial->subject, names[server->mode == MODE_MOR], unit,
                            .is_detail = true};
    server_record(server, &metric, sample);
}

/* Returns the rate. */
static double overwrite(struct server *server, const struct records *loaded,
                        const struct trial *trial)
{
    static const char *const rates[] = {"mow's rate", "mor's rate"};
    static const char *const reads[] = {"mow reads per request", "mor reads per request"};
    static const char *const writes[] = {"mow writes per request", "mor writes per request"};

    struct records records;
    records_copy(&records, loaded);
    struct load_plan plan = bench_timed_plan(server->bench, trial->seconds);
    measure_settle(server);
    if (trial->is_cold)
        measure_keep_cold(server, &plan);
    double read = measure_bytes_read(server);
    double written = measure_bytes_written(server);
    struct load_result load =
        measure_load(server, "overwrite", records_writes(&records, ORDER_RANDOM), plan).load;
    read = measure_bytes_read(server) - read;
    written = measure_bytes_written(server) - written;
    measure_sample(server, &records);
    records_free(&records);

    record_detail(server, trial, rates, UNIT_RATE, load.rate);
    record_detail(server, trial, reads, UNIT_BYTES, read / (double)load.requests);
    record_detail(server, trial, writes, UNIT_BYTES, written / (double)load.requests);
    return load.rate;
}

static void run_trial(struct bench *bench, const struct trial *trial)
{
    struct records records;
    records_init(&records, LAYOUT_STRINGS, bench_text(bench, STAMP_SIZE),
                 bench_count(bench, trial->keys));
    struct server mor;
    start_in_mode(&mor, bench, BUDGET_MIB * MIB, MODE_MOR);
    measure_load(&mor, "load", records_writes(&records, ORDER_ASCENDING), records_pass(&records));
    (void)server_ask(&mor, "KVD.COMPACT");
    server_kill(&mor);

    struct server mow;
    server_create(&mow, bench, PROGRAM_KVD, mor.settings);
    server_copy_store(&mor, &mow);
    measure_drop_cache(&mow, true); /* so that the copy is not written out during a run */
    measure_drop_cache(&mor, true);

    server_start(&mor);
    double mor_rate = overwrite(&mor, &records, trial);
    server_close(&mor);

    server_start(&mow);
    change_mode(&mow, MODE_MOW);
    double mow_rate = overwrite(&mow, &records, trial);
    mow.failed |= mor.failed;
    struct metric metric = {trial->subject, "mor's rate over mow's", UNIT_TIMES, BOUND_AT_LEAST,
                            .limit = trial->target};
    server_record(&mow, &metric, mor_rate / mow_rate);
    server_close(&mow);
    records_free(&records);
}

void run_small_keys_beyond_budget(struct bench *bench)
{
    run_trial(bench, &(struct trial){"Overwrite 50M small keys", 50000000, .seconds = 45,
                                     .is_cold = true, .target = 2});
}

void run_small_keys_within_budget(struct bench *bench)
{
    run_trial(bench,
              &(struct trial){"Overwrite 5M small keys", 5000000, .seconds = 15, .target = 1});
}
