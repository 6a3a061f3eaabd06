/* The servers and connections on which a transcript plays. */
#ifndef TESTS_DAEMON_TRANSCRIPT_STAGE_H
#define TESTS_DAEMON_TRANSCRIPT_STAGE_H

#include "tests/support/connection.h"
#include "tests/support/variables.h"
#include "tools/launch/instance.h"

struct named_connection {
    char *name;
    struct connection connection;
};

struct stage_server {
    char *name;
    struct instance instance;
    struct words flags; /* of the last start that worked */
    bool was_started;
    VECTOR(struct named_connection) connections;
};

struct stage {
    const struct program *program;
    bool paged; /* start kvd with tiny pages */
    VECTOR(struct stage_server *) servers;
    struct stage_server *current; /* what the functions below act on */
    struct variables variables;
};

static inline bool stage_runs_kvd(const struct stage *stage)
{
    return stage->program->kind == PROGRAM_KVD;
}

/* Makes the server of that name current, giving it a folder and a port if it is new. */
enum status stage_select(struct stage *stage, const char *name, struct error *err);

/* With NULL, uses the flags of the last start. */
enum status stage_start(struct stage *stage, const struct words *flags, struct error *err);

/* Sends the signal (0 sends none), requires the exit status, and closes the connections. */
enum status stage_stop(struct stage *stage, int signal_number, int exit_status, struct error *err);

/* Connects on first use, and starts a server that never was. `*out` lasts until the next call. */
enum status stage_connection(struct stage *stage, const char *name, struct connection **out,
                             struct error *err);

/* Has kvd commit and empty its cache, over a connection of its own. */
enum status stage_evict(struct stage *stage, struct error *err);

/* Stops the servers that run; each must exit with 0. */
enum status stage_finish(struct stage *stage, struct error *err);

void stage_free(struct stage *stage);

#endif
