/* The HELP subcommand of every group, made from the rows of the others. */
#ifndef KVD_DISPATCH_HELP_H
#define KVD_DISPATCH_HELP_H

#include "kvd/dispatch/command.h"

/* `sibling` is any other subcommand of `group`. */
struct command help_command_row(const char *name, const struct command *group,
                                const struct command *sibling);

#endif
