#include "tools/bench/workloads/queue.h"

void queue_init(struct queue *queue, struct text text)
{
    *queue = (struct queue){.text = text};
}

void queue_free(struct queue *queue)
{
    VECTOR_FREE(&queue->was_popped);
}

static void write_push(void *state, struct ticket *ticket, struct buffer *out)
{
    struct queue *queue = state;
    ticket->key = queue->pushed++;
    if (ticket->key % 64 == 0)
        VECTOR_PUSH(&queue->was_popped, 0);
    char value[VALUE_MAX_SIZE];
    WRITE_REQUEST(out, SLICE("LPUSH"), SLICE(QUEUE_NAME),
                  text_value(&queue->text, value, ticket->key, ticket->connection));
}

static bool check_push(void *state, const struct ticket *ticket, const struct resp_element *answer)
{
    (void)ticket;
    const struct queue *queue = state;
    return answer->type == RESP_INTEGER && answer->integer > 0 && answer->integer <= queue->pushed;
}

static bool check_pop(struct queue *queue, uint32_t popper, const struct resp_element *answer)
{
    uint32_t element;
    uint32_t pusher;
    if (answer->type != RESP_BULK ||
        !text_identify(&queue->text, answer->text, &element, &pusher) || element >= queue->pushed ||
        pusher >= LOAD_CONNECTIONS)
        return false;

    uint64_t *word = &queue->was_popped.items[element / 64];
    uint64_t bit = (uint64_t)1 << element % 64;
    if ((*word & bit) != 0 || element < queue->least_next[popper][pusher])
        return false;
    *word |= bit;
    queue->least_next[popper][pusher] = element + 1;
    queue->popped++;
    return true;
}

static bool is_pop(const struct ticket *ticket)
{
    return ticket->number % 2 == 1;
}

static void write_either(void *state, struct ticket *ticket, struct buffer *out)
{
    if (is_pop(ticket))
        WRITE_REQUEST(out, SLICE("RPOP"), SLICE(QUEUE_NAME));
    else
        write_push(state, ticket, out);
}

static bool check_either(void *state, const struct ticket *ticket,
                         const struct resp_element *answer)
{
    return is_pop(ticket) ? check_pop(state, ticket->connection, answer)
                          : check_push(state, ticket, answer);
}

struct workload queue_pushes(struct queue *queue)
{
    return (struct workload){queue, write_push, check_push};
}

struct workload queue_pushes_and_pops(struct queue *queue)
{
    return (struct workload){queue, write_either, check_either};
}
