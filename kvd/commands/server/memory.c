#include "kvd/process/memory.h"
#include "kvd/replication/replication.h"

#include <malloc.h>

#include "base/clock.h"
#include "kvd/client/client.h"
#include "kvd/commands/server/info/field.h"
#include "kvd/config/settings.h"
#include "kvd/dispatch/call.h"
#include "kvd/dispatch/services.h"

#define PER_SHARD "nondeterministic_output request_policy:all_shards response_policy:special"

COMMAND_GROUP(cmd_memory, "memory", .since = "4.0.0", .summary = "See where memory goes");

static const struct memory *measure(const struct services *services)
{
    memory_balance(services->memory, services->keyspace->store, services->clients->memory,
                   clock_steady_ms());
    return services->memory;
}

COMMAND(cmd_stats, "memory|stats", .arity = 2, .tips = PER_SHARD, .since = "4.0.0",
        .summary = "Give the use of memory in figures")
{
    const struct memory *memory = measure(call->services);
    struct store_stats store;
    store_get_stats(call->keyspace->store, &store);
    uint64_t keys = 0;
    for (int i = 0; i < call->keyspace->db_count; i++)
        keys += table_estimate(call->keyspace->dbs[i].table).rows;
    size_t of_replicas = replicas_memory(&call->services->replication->replicas);

    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        {"peak.allocated", memory->peak_used},
        {"total.allocated", memory->used},
        {"replication.backlog", 0},
        {"clients.slaves", of_replicas},
        {"clients.normal", call->services->clients->memory - of_replicas},
        {"overhead.index", store.index_memory},
        {"overhead.total", memory->used - memory->cached},
        {"keys.count", keys},
        {"keys.bytes-per-key", keys != 0 ? memory->used / keys : 0},
        {"dataset.bytes", memory->cached},
        {"fragmentation.bytes", memory_slack(memory)},
    };
    const struct {
        const char *name;
        double value;
    } ratios[] = {
        {"dataset.percentage", 100 * ratio_of(memory->cached, memory->used)},
        {"peak.percentage", 100 * ratio_of(memory->used, memory->peak_used)},
        {"fragmentation", memory_fragmentation(memory)},
    };
    reply_map(call->reply, COUNT_OF(counts) + COUNT_OF(ratios));
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        reply_bulk_string(call->reply, counts[i].name);
        reply_integer(call->reply, (int64_t)counts[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(ratios); i++) {
        reply_bulk_string(call->reply, ratios[i].name);
        reply_double(call->reply, ratios[i].value);
    }
    return STATUS_OK;
}

COMMAND(cmd_doctor, "memory|doctor", .arity = 2, .tips = PER_SHARD, .since = "4.0.0",
        .summary = "Say what is wrong with the use of memory")
{
    const struct memory *memory = measure(call->services);
    uint64_t budget = settings_memory_budget(call->settings);
    struct store_stats store;
    store_get_stats(call->keyspace->store, &store);
    const struct {
        bool holds;
        const char *text;
    } findings[] = {
        {memory->exhausted,
         "The index and clients alone are over maxmemory, so growing writes are refused."},
        {store.index_memory > budget / 2,
         "The index of keys takes over half of maxmemory. Raise it, or delete keys."},
        {call->services->clients->memory > budget / 4,
         "Clients' buffers take over a quarter of maxmemory. See CLIENT LIST."},
        {store.evictions > 0 && store.cache_misses > store.cache_hits,
         "Most reads miss the row cache. A larger maxmemory would spare the disk."},
        {memory->resident > budget + budget / 10,
         "The process holds over a tenth more than maxmemory. Try MEMORY PURGE."},
    };
    struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(findings); i++) {
        if (findings[i].holds)
            buffer_printf(&out, "%s\n", findings[i].text);
    }
    if (out.size == 0)
        buffer_printf(&out, "No problem with memory was found.\n");
    reply_verbatim(call->reply, "txt", buffer_slice(&out));
    buffer_free(&out);
    return STATUS_OK;
}

COMMAND(cmd_purge, "memory|purge", .arity = 2,
        .tips = "request_policy:all_shards response_policy:all_succeeded", .since = "4.0.0",
        .summary = "Give the heap's free pages back to the system")
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    return reply_ok(call->reply);
}

COMMAND(cmd_malloc_stats, "memory|malloc-stats", .arity = 2, .tips = PER_SHARD, .since = "4.0.0",
        .summary = "Give the allocator's own report")
{
    char *report = NULL;
    size_t size = 0;
#ifdef __GLIBC__
    FILE *stream = open_memstream(&report, &size);
    if (stream != NULL) {
        (void)malloc_info(0, stream);
        (void)fclose(stream);
    }
#endif
    reply_verbatim(call->reply, "txt",
                   size > 0 ? slice_of(report, size)
                            : SLICE("Stats not supported for the current allocator"));
    free(report);
    return STATUS_OK;
}
