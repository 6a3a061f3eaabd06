#ifndef TESTS_DIFFERENTIAL_PLAY_H
#define TESTS_DIFFERENTIAL_PLAY_H

#include "tests/differential/duel.h"

struct outcome {
    enum verdict verdict;
    size_t failed_step; /* the count of steps, if it was kvd's last exit that failed */
    char summary[SUMMARY_SIZE];
};

/* Plays the episode on fresh servers. With a `transcript`, appends to it what kvd was asked and
 * should have answered, and prints kvd's log if it died. */
struct outcome play_episode(const struct contestants *contestants, const struct episode *episode,
                            struct buffer *transcript);

#endif
