/* Runs logged effects again. Nothing expires meanwhile, and nothing is logged or counted. */
#ifndef KVD_EXECUTE_REPLAY_H
#define KVD_EXECUTE_REPLAY_H

#include "kvd/execute/executor.h"

struct replay {
    struct executor *executor;
    struct client *client; /* keeps the database that was last selected */
    struct request_args args;
    uint64_t command_count;
};

void replay_begin(struct replay *replay, struct executor *executor);
void replay_end(struct replay *replay);

/* A command that is unknown, or that only gives an error, is a failure: the data would differ. */
MUST_CHECK enum status replay_command(struct replay *replay, const struct slice *argv, size_t argc,
                                      struct error *err);

MUST_CHECK enum status replay_frame(struct replay *replay, struct slice frame, struct error *err);

#endif
