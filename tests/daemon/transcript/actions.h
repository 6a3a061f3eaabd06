/* The "!" lines that act on a server, a connection or a file. See tests/README.md. */
#ifndef TESTS_DAEMON_TRANSCRIPT_ACTIONS_H
#define TESTS_DAEMON_TRANSCRIPT_ACTIONS_H

#include "tests/daemon/transcript/stage.h"

/* `words` are the action's name and its arguments. */
enum status act(struct stage *stage, const char *connection, const struct words *words,
                struct error *err);

/* As act(), for the files in `folder`. STATUS_NOT_FOUND if there is no such action. */
enum status act_on_files(const char *folder, const struct words *words, struct error *err);

#endif
