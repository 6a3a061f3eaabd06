#include "tools/bench/workloads/lookaside.h"

#include <math.h>

/* A ticket's generation tells the two requests apart. */
enum {
    GENERATION_OF_GET,
    GENERATION_OF_VALUES,
};

void lookaside_init(struct lookaside *lookaside, struct text text, uint32_t count, double exponent)
{
    *lookaside = (struct lookaside){
        .text = text, .count = count, .cumulative = xcalloc(count, sizeof(double))};
    double sum = 0;
    for (uint32_t key = 0; key < count; key++) {
        sum += pow(key + 1, -exponent);
        lookaside->cumulative[key] = sum;
    }
}

void lookaside_free(struct lookaside *lookaside)
{
    free(lookaside->cumulative);
    VECTOR_FREE(&lookaside->missed);
}

static uint32_t draw_key(struct lookaside *lookaside)
{
    uint32_t low = 0;
    uint32_t high = lookaside->count - 1;
    double point = (double)random_next(&lookaside->random) * 0x1p-64 * lookaside->cumulative[high];
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (lookaside->cumulative[middle] < point)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void write_request(void *state, struct ticket *ticket, struct buffer *out)
{
    struct lookaside *lookaside = state;
    char name[KEY_SIZE];
    char value[VALUE_MAX_SIZE];
    if (lookaside->missed.count == 0) {
        ticket->key = draw_key(lookaside);
        ticket->generation = GENERATION_OF_GET;
        WRITE_REQUEST(out, SLICE("GET"), key_name(name, ticket->key));
        return;
    }
    ticket->key = lookaside->missed.items[--lookaside->missed.count];
    ticket->generation = GENERATION_OF_VALUES;
    WRITE_REQUEST(out, SLICE("SET"), key_name(name, ticket->key),
                  text_value(&lookaside->text, value, ticket->key, GENERATION_OF_VALUES));
}

static bool check_reply(void *state, const struct ticket *ticket, const struct resp_element *answer)
{
    struct lookaside *lookaside = state;
    if (ticket->generation != GENERATION_OF_GET)
        return answer_is_ok(answer);
    lookaside->gets++;
    if (answer->type == RESP_NULL_BULK) {
        VECTOR_PUSH(&lookaside->missed, ticket->key);
        return true;
    }
    lookaside->hits++;
    return answer->type == RESP_BULK &&
           text_is_value(&lookaside->text, answer->text, ticket->key, GENERATION_OF_VALUES);
}

struct workload lookaside_requests(struct lookaside *lookaside)
{
    return (struct workload){lookaside, write_request, check_reply};
}
