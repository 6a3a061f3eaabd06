/* One column of the table of modes. */
#include <lz4.h>

#include "tools/bench/scenarios/modes/parts.h"

enum {
    KEYS = 2000000,
    HOT_KEYS = 100000,
    VALUE_SIZE = 400,
    RECORD_SIZE = KEY_SIZE + VALUE_SIZE,
    BUDGET_MIB = 256,
    OVERWRITE_SECONDS = 15,
    COLD_GET_SECONDS = 5,
    HOT_GET_SECONDS = 2,

    RECORDS_PER_BLOCK = 10, /* about 4 KiB */
    SAMPLED_BLOCKS = 1000,
};

#define ONE_TO_TWO_PLACES 1.005

static void record_at_most(struct server *server, const char *name, double limit, double sample)
{
    struct metric metric = {write_mode_name(server->mode), name, UNIT_TIMES, BOUND_AT_MOST,
                            .limit = limit};
    server_record(server, &metric, sample);
}

/* What LZ4 makes of the bare keys and values. No figure of the server's goes into it. */
static double compressed_size(struct records *records)
{
    char block[RECORDS_PER_BLOCK * RECORD_SIZE];
    char packed[LZ4_COMPRESSBOUND(sizeof block)];
    double size = 0;
    for (int i = 0; i < SAMPLED_BLOCKS; i++) {
        for (char *at = block; at < block + sizeof block; at += RECORD_SIZE) {
            uint32_t key = (uint32_t)random_below(&records->random, records->count);
            (void)key_name(at, key);
            (void)text_value(&records->text, at + KEY_SIZE, key, records->generations[key]);
        }
        size += LZ4_compress_default(block, packed, sizeof block, sizeof packed);
    }
    return size * records->count / (SAMPLED_BLOCKS * RECORDS_PER_BLOCK);
}

static void write_all(struct server *server, struct records *records)
{
    struct load_result load = measure_load(server, "load", records_writes(records, ORDER_ASCENDING),
                                           records_pass(records))
                                  .load;
    record_by_mode(server, "Load", "rate", UNIT_RATE, load.rate);
    finish_writing(server);

    double written_before = measure_bytes_written(server);
    load = measure_load(server, "overwrite", records_writes(records, ORDER_RANDOM),
                        bench_timed_plan(server->bench, OVERWRITE_SECONDS))
               .load;
    finish_writing(server);
    double written = measure_bytes_written(server) - written_before;
    record_by_mode(server, "Overwrite", "rate", UNIT_RATE, load.rate);
    record_by_mode(server, "Overwrite", "p99.9 latency", UNIT_MS, load.p999_ms);
    record_by_mode(server, "Overwrite", "bytes written per byte", UNIT_TIMES,
                   written / ((double)load.requests * RECORD_SIZE));
}

static void weigh(struct server *server, struct records *records)
{
    double disk = measure_disk(server);
    double share = disk / compressed_size(records);
    record_by_mode(server, "Disk", "all files", UNIT_BYTES, disk);
    record_by_mode(server, "Disk", "per compressed live byte", UNIT_TIMES, share);
    if (server->mode == MODE_COW)
        record_at_most(server, "disk per compressed live byte", 1.1, share);
    record_by_mode(server, "RAM", "index per key", UNIT_BYTES,
                   server_info_number(server, "storage", "index_memory") / records->count);
}

/* Since the server's start. */
static double reads_per_miss(struct server *server)
{
    struct slice fields = server_ask(server, "KVD.KEYSPACE INFO " KEYSPACE_NAME).text;
    struct resp_element name;
    struct resp_element value;
    struct error ignored;
    while (answer_take(&fields, &name, &ignored) == STATUS_OK &&
           answer_take(&fields, &value, &ignored) == STATUS_OK) {
        if (slice_is(name.text, "read_amplification"))
            return strtod(value.text.data, NULL); /* a bulk string ends with a CR */
    }
    server_fail(server, "KVD.KEYSPACE INFO has no read_amplification");
    return 0;
}

static void get_cold(struct server *server, struct records *records)
{
    server_kill(server);
    server_start(server);
    struct cold_measurement cold = measure_cold_load(
        server, "cold GET", records_reads(records, ORDER_RANDOM), COLD_GET_SECONDS);
    double reads = reads_per_miss(server);
    record_by_mode(server, "Cold GET", "rate", UNIT_RATE, cold.measurement.load.rate);
    record_by_mode(server, "Cold GET", "block reads per miss", UNIT_TIMES, reads);
    record_by_mode(server, "Cold GET", "read from disk per request", UNIT_BYTES,
                   cold.bytes_per_request);
    if (server->mode == MODE_MOW || server->mode == MODE_COW)
        record_at_most(server, "block reads per cold GET",
                       server->mode == MODE_MOW ? 1.1 : ONE_TO_TWO_PLACES, reads);
}

static void get_hot(struct server *server, const struct records *records)
{
    struct records hot = *records; /* borrows the generations */
    hot.count = bench_count(server->bench, HOT_KEYS);
    measure_load(server, "warm up", records_reads(&hot, ORDER_ASCENDING), records_pass(&hot));
    struct measurement measurement =
        measure_load(server, "hot GET", records_reads(&hot, ORDER_RANDOM),
                     bench_timed_plan(server->bench, HOT_GET_SECONDS));
    record_by_mode(server, "Hot GET", "rate", UNIT_RATE, measurement.load.rate);
}

void run_same_work(struct bench *bench, enum write_mode mode)
{
    struct records records;
    records_init(&records, LAYOUT_STRINGS, bench_text(bench, VALUE_SIZE), bench_count(bench, KEYS));
    struct server server;
    start_in_mode(&server, bench, BUDGET_MIB * MIB, mode);
    write_all(&server, &records);
    weigh(&server, &records);
    get_cold(&server, &records);
    get_hot(&server, &records);
    server_expect(&server, "DBSIZE", records.count);
    server_close(&server);
    records_free(&records);
}
