/* Runs commands: decides whether one may run now, calls its handler, logs its effect and accounts
 * for it.
 *
 * A unit is what a client's one request runs: a command, or a transaction or script with the
 * commands nested in it. The log is written and the store is frozen only between units, so recovery
 * never splits one. */
#ifndef KVD_EXECUTE_EXECUTOR_H
#define KVD_EXECUTE_EXECUTOR_H

#include "kvd/client/client.h"
#include "kvd/dispatch/call.h"
#include "kvd/dispatch/table.h"

struct invocation {
    struct table_entry *entry; /* NULL if the command is unknown */
    const struct slice *argv;
    size_t argc;
    struct slice encoded; /* the request as an array of bulk strings, or empty */
};

enum pause {
    PAUSE_NONE,
    PAUSE_WRITES,
    PAUSE_ALL,
};

struct executor {
    const struct services *services;
    struct keyspace *keyspace;
    const struct settings *settings;

    int64_t clock_ns;       /* Unix time, as of the last command's end or executor_read_clock() */
    struct client *current; /* whose unit is running */
    bool spoiled;           /* that unit failed half done, and must be undone */
    bool error_is_counted;  /* the ending script's error is that of one of its commands */
    bool stopped;           /* no more commands are run */

    /* While a script has run too long, the error that other clients get; else NULL. */
    const char *busy_error;

    enum pause pause;
    struct timer pause_timer;

    /* Puts the keyspace back to the last version and the log. It does not return if it cannot. */
    void (*rebuild)(void *context);
    void *context;
};

void executor_init(struct executor *executor, const struct services *services,
                   void (*rebuild)(void *context), void *context);

/* Call it before a run of commands; each then takes its start from the end of the one before. */
void executor_read_clock(struct executor *executor);

/* Runs, queues or refuses a client's request. False if instead the client has been set aside, and
 * the request must be given again when it wakes. */
bool executor_request(struct executor *executor, struct client *client,
                      const struct invocation *invocation);

/* Whether the client's next command may still be set aside for the disk, rather than read in line.
 */
bool executor_may_wait(const struct client *client);

/* Runs a command within the current unit, as `client`, and appends its reply or error to `reply`.
 * The caller has checked its arity and that it is allowed. Nothing borrowed from the store survives
 * it. */
void executor_run_nested(struct executor *executor, struct client *client,
                         const struct invocation *invocation, struct reply *reply);

/* Deletes what is due, for up to `budget_us`. Returns whether it ran out of time. */
bool executor_expire(struct executor *executor, int64_t budget_us);

/* CLIENT PAUSE, until steady ms `end`. A pause is only ever made longer or stricter. */
void executor_pause(struct executor *executor, enum pause pause, int64_t end);
void executor_unpause(struct executor *executor);

#endif
