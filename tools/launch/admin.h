/* Runs the kvd-admin that lies beside an instance's kvd, in that instance's `dir`. */
#ifndef TOOLS_LAUNCH_ADMIN_H
#define TOOLS_LAUNCH_ADMIN_H

#include "tools/launch/instance.h"

/* Gets its stdout and stderr. The path is relative to `dir`. */
#define ADMIN_OUTPUT "../admin.out"

/* `args` end with NULL. */
enum status admin_spawn(const struct instance *instance, const char *const *args, pid_t *pid,
                        struct error *err);

/* Waits, and fails unless it exits with `exit_status`, having printed `text`. */
enum status admin_expect(const struct instance *instance, const char *const *args, int exit_status,
                         const char *text, struct error *err);

#endif
