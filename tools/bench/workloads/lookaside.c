#include "tools/bench/workloads/lookaside.h"

/* A ticket's generation tells the two requests apart. */
enum {
    GENERATION_OF_GET,
    GENERATION_OF_VALUES,
};

void lookaside_init(struct lookaside *lookaside, struct text text, uint32_t count, double exponent)
{
    *lookaside = (struct lookaside){.text = text, .zipf = zipf_over(count, exponent)};
}

void lookaside_free(struct lookaside *lookaside)
{
    VECTOR_FREE(&lookaside->missed);
}

static void write_request(void *state, struct ticket *ticket, struct buffer *out)
{
    struct lookaside *lookaside = state;
    char name[KEY_SIZE];
    char value[VALUE_MAX_SIZE];
    if (lookaside->missed.count == 0) {
        ticket->key = zipf_draw(&lookaside->zipf, &lookaside->random);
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
