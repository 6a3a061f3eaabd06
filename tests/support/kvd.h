/* What every test of the running daemon needs beyond tools/launch. */
#ifndef TESTS_SUPPORT_KVD_H
#define TESTS_SUPPORT_KVD_H

#include "tests/support/words.h"
#include "tools/launch/instance.h"

enum {
    EXIT_SKIPPED = 77 /* ctest's SKIP_RETURN_CODE */
};

/* The executable that KVD_SERVER names, else the kvd beside this program. */
enum status find_kvd(struct program *kvd, struct error *err);

/* Starts the server with DEBUG allowed, and Redis also with its log on, as kvd's is by default.
 * `flags` can override both. Those after the word "kvd:" are not given to Redis. */
enum status start_with_flags(struct instance *server, const struct words *flags, struct error *err);

/* Prints the end of the log to stderr. */
void show_log(const struct instance *server);

#endif
