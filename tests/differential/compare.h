/* Decides whether two replies to one command agree. */
#ifndef TESTS_DIFFERENTIAL_COMPARE_H
#define TESTS_DIFFERENTIAL_COMPARE_H

#include "tests/differential/step.h"
#include "tests/support/value.h"

enum {
    CLOCK_SKEW_MS = 30000 /* between the two servers' running of one command, at most */
};

/* `old_redis` excuses the wording of errors and the spelling of floats. Both replies may be left
 * sorted. The modes that depend on a probe must have been settled by the caller. */
bool replies_agree(enum mode mode, bool old_redis, struct value *redis, struct value *kvd);

/* Whether `reply` holds only what `population` does, and if `distinct`, nothing twice. With
 * `paired`, the population is of names and values, and with `with_values` the reply too. */
struct draw {
    bool paired;
    bool with_values;
    bool distinct;
};

bool is_drawn_from(const struct value *reply, const struct value *population, struct draw draw,
                   bool old_redis);

#endif
