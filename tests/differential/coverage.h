/* What kvd offers, set against what the forms exercise. */
#ifndef TESTS_DIFFERENTIAL_COVERAGE_H
#define TESTS_DIFFERENTIAL_COVERAGE_H

#include "tests/differential/grammar.h"
#include "tools/launch/program.h"

/* In lower case and sorted. A subcommand is as in "xinfo|stream". */
struct command_lists {
    struct words all;
    struct words data; /* those in the ACL category of a data type or of the keyspace */
};

/* Starts the server to ask it. The caller frees even after a failure. */
enum status command_lists_fetch(struct command_lists *lists, const struct program *program,
                                struct error *err);
void command_lists_free(struct command_lists *lists);

/* Prints each data command that no form makes and the rule "untested" does not name, and returns
 * their count. */
size_t report_uncovered(const struct grammar *grammar, const struct command_lists *lists);

#endif
