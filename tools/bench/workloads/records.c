#include "tools/bench/workloads/records.h"

#include <assert.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/decimal.h"

/* Huge pages, where the kernel grants them, spare every check a miss in the TLB. */
static uint32_t *allocate_generations(uint32_t count)
{
    const size_t huge_page = 2 * MIB;
    size_t size = (count * sizeof(uint32_t) + huge_page - 1) / huge_page * huge_page;
    void *memory = aligned_alloc(huge_page, size);
    if (memory == NULL)
        out_of_memory(size);
    (void)madvise(memory, size, MADV_HUGEPAGE);
    return memset(memory, 0, count * sizeof(uint32_t));
}

void records_init(struct records *records, enum layout layout, struct text text, uint32_t count)
{
    assert(count > 0 && count % LOAD_CONNECTIONS == 0);
    *records = (struct records){
        .layout = layout, .text = text, .count = count, .generations = allocate_generations(count)};
}

void records_copy(struct records *copy, const struct records *records)
{
    size_t size = records->count * sizeof *records->generations;
    *copy = *records;
    copy->generations = memcpy(allocate_generations(records->count), records->generations, size);
}

void records_free(struct records *records)
{
    free(records->generations);
}

static void choose_key(struct records *records, struct ticket *ticket)
{
    if (records->order == ORDER_ASCENDING) {
        ticket->key = (uint32_t)(ticket->number % records->count);
        return;
    }
    uint64_t round = random_below(&records->random, records->count / LOAD_CONNECTIONS);
    ticket->key = (uint32_t)round * LOAD_CONNECTIONS + ticket->connection;
    ticket->check_reads = &records->generations[ticket->key];
}

static struct slice score_of(char to[DECIMAL_MAX_SIZE], uint32_t key, uint32_t generation)
{
    return decimal_from_uint64(to, mix64((uint64_t)generation << 32 | key) % 1000000000);
}

static struct slice hash_of(const struct records *records, char to[KEY_SIZE], uint32_t key)
{
    return records->layout == LAYOUT_HASH ? SLICE(RECORDS_COLLECTION)
                                          : key_name(to, key / WIDE_HASH_FIELDS);
}

static void write_update(void *state, struct ticket *ticket, struct buffer *out)
{
    struct records *records = state;
    choose_key(records, ticket);
    uint32_t key = ticket->key;
    uint32_t generation = ticket->generation = ++records->last_generation;
    char name[KEY_SIZE];
    char hash[KEY_SIZE];
    char score[DECIMAL_MAX_SIZE];
    char value[VALUE_MAX_SIZE];
    switch (records->layout) {
    case LAYOUT_STRINGS:
        WRITE_REQUEST(out, SLICE("SET"), key_name(name, key),
                      text_value(&records->text, value, key, generation));
        break;
    case LAYOUT_COUNTERS:
        WRITE_REQUEST(out, SLICE("INCR"), key_name(name, key));
        break;
    case LAYOUT_HASH:
    case LAYOUT_WIDE_HASHES:
        WRITE_REQUEST(out, SLICE("HSET"), hash_of(records, hash, key), key_name(name, key),
                      text_value(&records->text, value, key, generation));
        break;
    case LAYOUT_SORTED_SET:
        WRITE_REQUEST(out, SLICE("ZADD"), SLICE(RECORDS_COLLECTION),
                      score_of(score, key, generation), text_value(&records->text, value, key, 0));
        break;
    }
}

static bool check_update(void *state, const struct ticket *ticket,
                         const struct resp_element *answer)
{
    struct records *records = state;
    uint32_t *generation = &records->generations[ticket->key];
    if (records->layout == LAYOUT_COUNTERS)
        return answer_is_integer(answer, ++*generation);
    bool is_new = *generation == 0;
    *generation = ticket->generation;
    return records->layout == LAYOUT_STRINGS ? answer_is_ok(answer)
                                             : answer_is_integer(answer, is_new);
}

/* GET is the one request so cheap for a server that encoding it anew would show. */
static void write_get(struct buffer *out, uint32_t key)
{
    static_assert(KEY_SIZE == 12, "the head spells the key's size");
    struct slice head = SLICE("*2\r\n$3\r\nGET\r\n$12\r\n");
    char *name = slice_copy(buffer_extend(out, head.size + KEY_SIZE + 2), head);
    slice_copy(name + key_name(name, key).size, SLICE("\r\n"));
}

static void write_read(void *state, struct ticket *ticket, struct buffer *out)
{
    struct records *records = state;
    choose_key(records, ticket);
    char name[KEY_SIZE];
    char hash[KEY_SIZE];
    char member[VALUE_MAX_SIZE];
    switch (records->layout) {
    case LAYOUT_STRINGS:
    case LAYOUT_COUNTERS:
        write_get(out, ticket->key);
        break;
    case LAYOUT_HASH:
    case LAYOUT_WIDE_HASHES:
        WRITE_REQUEST(out, SLICE("HGET"), hash_of(records, hash, ticket->key),
                      key_name(name, ticket->key));
        break;
    case LAYOUT_SORTED_SET:
        WRITE_REQUEST(out, SLICE("ZSCORE"), SLICE(RECORDS_COLLECTION),
                      text_value(&records->text, member, ticket->key, 0));
        break;
    }
}

static bool check_read(void *state, const struct ticket *ticket, const struct resp_element *answer)
{
    const struct records *records = state;
    if (answer->type != RESP_BULK)
        return false;
    uint32_t generation = records->generations[ticket->key];
    char number[DECIMAL_MAX_SIZE];
    if (records->layout == LAYOUT_COUNTERS)
        return slice_equal(answer->text, decimal_from_uint64(number, generation));
    if (records->layout == LAYOUT_SORTED_SET)
        return slice_equal(answer->text, score_of(number, ticket->key, generation));
    return text_is_value(&records->text, answer->text, ticket->key, generation);
}

struct workload records_writes(struct records *records, enum order order)
{
    records->order = order;
    return (struct workload){records, write_update, check_update};
}

struct workload records_reads(struct records *records, enum order order)
{
    records->order = order;
    return (struct workload){records, write_read, check_read};
}

struct load_plan records_pass(const struct records *records)
{
    return (struct load_plan){
        .connections = LOAD_CONNECTIONS, .pipeline = LOAD_PIPELINE, .requests = records->count};
}
