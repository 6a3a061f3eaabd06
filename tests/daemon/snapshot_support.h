/* What the tests of snapshots share. A function that cannot do its job fails the test. */
#ifndef TESTS_DAEMON_SNAPSHOT_SUPPORT_H
#define TESTS_DAEMON_SNAPSHOT_SUPPORT_H

#include "tests/daemon/fixture.h"

/* Sends a command, which must not give an error. */
void run_line(struct connection *connection, const char *line);

/* Whether the command's reply holds `text`. */
bool reply_holds(struct connection *connection, const char *line, const char *text);

/* Repeats INFO until it holds `text`. */
void await_info(struct connection *connection, const char *text);

/* These take names in the servers' `dir`. */
void copy_between(const struct instance *from, const char *name, const struct instance *to,
                  const char *new_name);
void remove_from(const struct instance *server, const char *name);

#endif
