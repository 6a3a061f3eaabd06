/* Named runs of bytes. A zeroed set is empty. */
#ifndef TESTS_SUPPORT_VARIABLES_H
#define TESTS_SUPPORT_VARIABLES_H

#include <stdint.h>

#include "tests/support/words.h"

struct variables {
    struct words names;
    struct words values;
};

void variables_set(struct variables *variables, const char *name, struct slice value);
void variables_set_integer(struct variables *variables, const char *name, int64_t value);

/* NULL if there is none. The value lasts until the next change. */
const struct slice *variables_get(const struct variables *variables, const char *name);

void variables_free(struct variables *variables);

#endif
