#include "tools/bench/scenarios/large/skew.h"

enum {
    MIX_SECONDS = 20,
    LATENCY_SECONDS = 5,
    WARMING_VISITS = 5, /* to each hot key, on average */
    BURST_KEYS = 2000000,
};

static void record(struct server *server, const char *subject, const char *name, enum unit unit,
                   double sample)
{
    struct metric metric = {subject, name, unit, .against_kvrocks = true};
    server_record(server, &metric, sample);
}

/* Returns the bytes read from the disk for each. */
static double read_hot_keys(struct server *server, struct records *records, uint32_t visits)
{
    struct load_plan plan = records_pass(records);
    plan.requests = (uint64_t)records_hot_count(records) * visits;
    measure_keep_cold(server, &plan);
    double before = measure_bytes_read(server);
    measure_load(server, "read the hot keys", records_reads(records, ORDER_HOT), plan);
    return (measure_bytes_read(server) - before) / (double)plan.requests;
}

static void write_scan(void *state, struct ticket *ticket, struct buffer *out)
{
    (void)ticket;
    WRITE_REQUEST(out, SLICE("SCAN"), buffer_slice(state), SLICE("COUNT"), SLICE("1000"));
}

static bool take_cursor(void *state, const struct ticket *ticket, const struct resp_element *answer)
{
    (void)ticket;
    struct buffer *cursor = state;
    struct slice items = answer->text;
    struct resp_element next;
    if (answer->type != RESP_ARRAY || resp_read(&items, &next) != RESP_WHOLE)
        return false;
    cursor->size = 0;
    buffer_append(cursor, next.text);
    return next.type == RESP_BULK;
}

static void disturb(struct server *server, struct records *records)
{
    struct load_plan burst = records_pass(records);
    burst.requests = bench_count(server->bench, BURST_KEYS);
    measure_load(server, "burst", records_reads(records, ORDER_RANDOM), burst);

    struct buffer cursor = {0};
    buffer_append(&cursor, SLICE("0"));
    struct load_plan scan = {.connections = 1, .pipeline = 1, .requests = records->count / 1000};
    measure_load(server, "SCAN", (struct workload){&cursor, write_scan, take_cursor}, scan);
    buffer_free(&cursor);
}

void run_skewed(struct server *server, struct records *records)
{
    const char *subject = "Zipf, nine GETs to a SET";
    struct load_plan plan = bench_timed_plan(server->bench, MIX_SECONDS);
    measure_settle(server);
    measure_keep_cold(server, &plan);
    measure_load(server, "warm", records_mix(records, ORDER_SKEWED), plan);
    struct measurement mix =
        measure_load(server, subject, records_mix(records, ORDER_SKEWED), plan);
    struct metric rate = {subject, "rate", UNIT_RATE, .against_kvrocks = true};
    measure_record(server, &rate, &mix);

    subject = "Disk read per GET of a hot key";
    measure_settle(server);
    (void)read_hot_keys(server, records, WARMING_VISITS);
    record(server, subject, "before a burst and a SCAN", UNIT_BYTES,
           read_hot_keys(server, records, 1));
    disturb(server, records);
    record(server, subject, "after them", UNIT_BYTES, read_hot_keys(server, records, 1));
}

void run_hot_among_cold(struct server *server, struct records *records)
{
    const char *subject = "GET of a hot key, p99";
    measure_settle(server);
    (void)read_hot_keys(server, records, WARMING_VISITS);

    struct load_plan plan = {.connections = HOT_CONNECTIONS,
                             .pipeline = 1,
                             .seconds = bench_seconds(server->bench, LATENCY_SECONDS),
                             .timed_connections = HOT_CONNECTIONS};
    measure_keep_cold(server, &plan);
    struct workload reads = records_reads(records, ORDER_HOT_AMONG_RANDOM);
    record(server, subject, "alone", UNIT_MS, measure_load(server, "hot", reads, plan).load.p99_ms);
    plan.connections = LOAD_CONNECTIONS;
    record(server, subject, "while others read cold keys", UNIT_MS,
           measure_load(server, "hot among cold", reads, plan).load.p99_ms);
}
