/* What delta saves by writing only the field that changed. */
#include "tools/bench/scenarios/modes/parts.h"

#define SUBJECT "Update one field of a 4 KB hash"

enum {
    HASHES = 100000,
    VALUE_SIZE = 50,
    UPDATES = 400000,
    BUDGET_MIB = 64,
};

static void record_detail(struct server *server, const char *name, enum unit unit, double sample)
{
    server_record(server, &(struct metric){SUBJECT, name, unit, .is_detail = true}, sample);
}

/* Returns the bytes written per update. */
static double update_fields(struct server *server)
{
    struct records records;
    records_init(&records, LAYOUT_WIDE_HASHES, bench_text(server->bench, VALUE_SIZE),
                 bench_count(server->bench, HASHES * WIDE_HASH_FIELDS));
    struct load_plan plan = records_pass(&records);
    measure_load(server, "load", records_writes(&records, ORDER_ASCENDING), plan);
    (void)server_ask(server, "KVD.COMPACT");

    plan.requests = bench_count(server->bench, UPDATES);
    double written_before = measure_bytes_written(server);
    double rate =
        measure_load(server, "update", records_writes(&records, ORDER_RANDOM), plan).load.rate;
    finish_writing(server);
    double written = (measure_bytes_written(server) - written_before) / (double)plan.requests;
    measure_sample(server, &records);
    records_free(&records);

    bool is_delta = server->mode == MODE_DELTA;
    record_detail(server, is_delta ? "delta's rate" : "mow's rate", UNIT_RATE, rate);
    record_detail(server, is_delta ? "delta writes per request" : "mow writes per request",
                  UNIT_BYTES, written);
    return written;
}

void run_wide_hashes(struct bench *bench)
{
    struct server mow;
    start_in_mode(&mow, bench, BUDGET_MIB * MIB, MODE_MOW);
    double whole = update_fields(&mow);
    server_close(&mow);

    struct server delta;
    start_in_mode(&delta, bench, BUDGET_MIB * MIB, MODE_DELTA);
    double patched = update_fields(&delta);
    delta.failed |= mow.failed;
    struct metric metric = {SUBJECT, "delta's bytes written over mow's", UNIT_TIMES, BOUND_AT_MOST,
                            .limit = 0.2};
    server_record(&delta, &metric, patched / whole);
    server_close(&delta);
}
