/* An episode: what is done to two fresh servers. It depends on no reply, so any part of it can be
 * played again. */
#ifndef TESTS_DIFFERENTIAL_STEP_H
#define TESTS_DIFFERENTIAL_STEP_H

#include "tests/support/words.h"
#include "tools/launch/program.h"

/* The Redis whose every reply kvd should match. */
#define REFERENCE_VERSION VERSION_OF(8, 8, 0)

/* How a step is played and judged. README.md describes each. */
enum mode {
    MODE_EXACT,
    MODE_TYPE,
    MODE_UNORDERED,
    MODE_UNORDERED_PAIRS,
    MODE_SMALL,
    MODE_SMALL_PAIRS,
    MODE_SECONDS,
    MODE_MILLISECONDS,
    MODE_PENDING,
    MODE_STREAM_INFO,
    MODE_UNSIGNED_ZERO,
    MODE_DRAWN,

    /* These wait for replies, and so end a pipeline. */
    MODE_PAUSE,
    MODE_POP,
    MODE_AUTO_ID,
    MODE_SCAN,
    MODE_DUMP,
    MODE_KVD,
    MODE_KEYSPACE,
    MODE_EVENT,
};

/* Words that stand for what the last DUMP gave. */
#define KVD_PAYLOAD "KVD-PAYLOAD"
#define REDIS_PAYLOAD "REDIS-PAYLOAD"

struct step {
    struct words words;
    enum mode mode;
    bool alone;  /* not to be put inside another form */
    bool intact; /* not to be malformed */
};

struct steps {
    struct step *items;
    size_t count;
    size_t capacity;
};

struct episode {
    struct words flags; /* as start_with_flags() takes them */
    bool resp3;
    bool listens; /* notifications and invalidations are compared too */
    struct steps steps;
};

const char *mode_name(enum mode mode);
bool mode_from_name(struct slice name, enum mode *mode);

/* Orders two NUL-terminated slices in any letter case, for qsort and bsearch. */
int compare_names(const void *a, const void *b);

static inline bool step_is(const struct step *step, const char *command)
{
    return slice_is(step->words.items[0], command);
}

/* Also true of a command that a script is given to run. */
static inline bool step_mentions(const struct step *step, const char *word)
{
    return words_find(&step->words, word) < step->words.count;
}

/* Frees all but the first `count`. */
void steps_truncate(struct steps *steps, size_t count);
void steps_free(struct steps *steps);
void episode_free(struct episode *episode);

#endif
