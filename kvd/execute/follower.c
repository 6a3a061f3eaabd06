#include "kvd/execute/follower.h"

#include "kvd/execute/oversize.h"
#include "kvd/transaction/transaction.h"

enum {
    QUOTED_SIZE = 128
};

/* Closes the link, and keeps the first cause. */
#define HALT(executor, link, ...)                                                   \
    do {                                                                            \
        if ((executor)->stream_failure.status == STATUS_OK)                         \
            error_format(&(executor)->stream_failure, STATUS_INVALID, __VA_ARGS__); \
        client_close_soon(link);                                                    \
    } while (0)

/* The stream is replayed from the log, so it may hold only what does the same each time. That
 * rules out scripts, which Redis has sent as their effects since version 5. An ECHO may enclose
 * an effect. */
static bool belongs_in_stream(const struct command *command)
{
    static const char *const others[] = {"select", "multi",    "exec",        "ping",
                                         "echo",   "replconf", "script|load", "script|flush"};
    if ((command->flags & CMD_WRITE) != 0 ||
        ((command->flags & CMD_MAY_WRITE) != 0 && (command->acl & ACL_SCRIPTING) == 0))
        return true;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (strcmp(command->name, others[i]) == 0)
            return true;
    }
    return false;
}

static const char *fault_of(const struct invocation *invocation)
{
    if (invocation->entry == NULL)
        return "kvd lacks that command";
    if (!command_accepts(invocation->entry->command, invocation->argc))
        return "it has the wrong number of arguments";
    return belongs_in_stream(invocation->entry->command) ? NULL : "it is not a change of the data";
}

static struct slice text_of(struct slice error_reply)
{
    return slice_of(error_reply.data + 1, error_reply.size - strlen("-\r\n"));
}

static void halt_at(struct executor *executor, struct client *link,
                    const struct invocation *invocation, struct slice fault)
{
    struct slice second = invocation->argc > 1 ? invocation->argv[1] : SLICE("");
    HALT(executor, link, "could not apply '%.*s%s%.*s' from the primary: %.*s",
         SLICE_ARGS(slice_head(invocation->argv[0], QUOTED_SIZE)), second.size > 0 ? " " : "",
         SLICE_ARGS(slice_head(second, QUOTED_SIZE)), SLICE_ARGS(fault));
}

enum admission follower_admit(struct executor *executor, struct client *link,
                              const struct invocation *invocation)
{
    const char *fault = fault_of(invocation);
    if (UNLIKELY(fault != NULL)) {
        halt_at(executor, link, invocation, slice_from_string(fault));
        return ADMIT_REFUSED;
    }
    size_t mark = reply_mark(&link->reply);
    if (UNLIKELY(invocation->encoded.size > ELEMENT_MAX_SIZE) &&
        refuse_oversized(invocation->entry->command, invocation->argv, invocation->argc,
                         &link->reply)) {
        halt_at(executor, link, invocation,
                text_of(slice_after(buffer_slice(&link->reply.out), mark)));
        return ADMIT_REFUSED;
    }
    if (UNLIKELY(executor->pause != PAUSE_NONE || executor->current != NULL ||
                 !store_admits_writes(executor->keyspace->store))) {
        client_park(link, executor->pause != PAUSE_NONE ? WAIT_PAUSE : WAIT_PACING);
        return ADMIT_PARKED;
    }
    if (!link->in_multi) {
        buffer_reset(&executor->open_transaction, MIB);
        return ADMIT_RUN;
    }
    if ((invocation->entry->command->flags & CMD_NOT_QUEUED) != 0)
        return ADMIT_RUN;
    transaction_queue(link, invocation->entry, invocation->argv, invocation->argc);
    return ADMIT_QUEUED;
}

void follower_note_error(struct executor *executor, struct client *link,
                         const struct invocation *invocation, struct slice reply)
{
    halt_at(executor, link, invocation, text_of(reply));
    executor->spoiled |= link->in_multi;
}

void follower_log(struct executor *executor, const struct client *link,
                  const struct invocation *invocation)
{
    struct buffer *transaction = &executor->open_transaction;
    if (UNLIKELY(executor->stream_failure.status != STATUS_OK))
        return;
    if (link->in_multi) {
        buffer_append(transaction, invocation->encoded);
        return;
    }
    struct journal *journal = &executor->keyspace->journal;
    if (transaction->size > 0)
        journal_append(journal, buffer_slice(transaction), link->db->index);
    journal_append(journal, invocation->encoded, link->db->index);
}

void follower_refuse_malformed(struct executor *executor, struct client *link, const char *cause)
{
    HALT(executor, link, "the primary sent something that is not a command: %s", cause);
}
