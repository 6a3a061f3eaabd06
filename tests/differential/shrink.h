#ifndef TESTS_DIFFERENTIAL_SHRINK_H
#define TESTS_DIFFERENTIAL_SHRINK_H

#include "tests/differential/play.h"

/* Takes steps and arguments out of an episode that failed at `failed_step`, as long as it still
 * fails at a command of the same name, and for at most about `seconds`. */
void shrink(const struct contestants *contestants, struct episode *episode, size_t failed_step,
            int64_t seconds);

#endif
