#ifndef TESTS_DAEMON_TRANSCRIPT_PLAYER_H
#define TESTS_DAEMON_TRANSCRIPT_PLAYER_H

#include "tests/daemon/transcript/script.h"
#include "tools/launch/program.h"

struct play_options {
    struct program program;
    bool paged;  /* tiny pages, and an empty cache before each command of the default connection */
    bool record; /* fill blank expectations with what the server answers */
};

/* Plays the script on fresh servers. A failure is reported on stderr. */
bool play(struct script *script, const struct play_options *options);

#endif
