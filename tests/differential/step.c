#include "tests/differential/step.h"

static const char *const mode_names[] = {
    [MODE_EXACT] = "exact",
    [MODE_TYPE] = "type",
    [MODE_UNORDERED] = "unordered",
    [MODE_UNORDERED_PAIRS] = "unordered-pairs",
    [MODE_SMALL] = "small",
    [MODE_SMALL_PAIRS] = "small-pairs",
    [MODE_SECONDS] = "seconds",
    [MODE_MILLISECONDS] = "milliseconds",
    [MODE_PENDING] = "pending",
    [MODE_STREAM_INFO] = "stream-info",
    [MODE_UNSIGNED_ZERO] = "unsigned-zero",
    [MODE_DRAWN] = "drawn",
    [MODE_PAUSE] = "pause",
    [MODE_POP] = "pop",
    [MODE_AUTO_ID] = "auto-id",
    [MODE_SCAN] = "scan",
    [MODE_DUMP] = "dump",
    [MODE_KVD] = "kvd",
    [MODE_KEYSPACE] = "keyspace",
    [MODE_EVENT] = "event",
};

const char *mode_name(enum mode mode)
{
    return mode_names[mode];
}

bool mode_from_name(struct slice name, enum mode *mode)
{
    for (size_t i = 0; i < COUNT_OF(mode_names); i++) {
        if (slice_is(name, mode_names[i])) {
            *mode = (enum mode)i;
            return true;
        }
    }
    return false;
}

void steps_truncate(struct steps *steps, size_t count)
{
    while (steps->count > count)
        words_free(&steps->items[--steps->count].words);
}

void steps_free(struct steps *steps)
{
    steps_truncate(steps, 0);
    VECTOR_FREE(steps);
}

void episode_free(struct episode *episode)
{
    words_free(&episode->flags);
    steps_free(&episode->steps);
}

int compare_names(const void *a, const void *b)
{
    return strcasecmp(((const struct slice *)a)->data, ((const struct slice *)b)->data);
}
