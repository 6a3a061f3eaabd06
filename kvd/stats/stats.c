#include "kvd/stats/stats.h"

#include "base/alloc.h"
#include "kvd/util/dict.h"

enum {
    STEPS = 1 << HISTOGRAM_STEP_BITS,
    /* Scripts can make up codes. */
    MAX_ERROR_CODES = 128,
    MAX_CODE_SIZE = 32,
};

static size_t bucket_of(uint64_t ns)
{
    if (ns < STEPS)
        return ns;
    unsigned shift = 63 - (unsigned)__builtin_clzll(ns) - HISTOGRAM_STEP_BITS;
    return (size_t)shift * STEPS + (ns >> shift);
}

uint64_t histogram_bucket_limit(size_t bucket)
{
    if (bucket < STEPS)
        return bucket;
    return ((uint64_t)(bucket % STEPS + STEPS + 1) << (bucket / STEPS - 1)) - 1;
}

void command_stats_track(struct command_stats *stats, uint64_t ns)
{
    if (UNLIKELY(stats->histogram == NULL))
        stats->histogram = xcalloc(HISTOGRAM_BUCKETS, sizeof *stats->histogram);
    stats->histogram[bucket_of(ns)]++;
}

void command_stats_reset(struct command_stats *stats)
{
    free(stats->histogram);
    *stats = (struct command_stats){0};
}

void stats_count_error(struct stats *stats, struct slice text)
{
    stats->error_replies++;
    text = slice_head(text, MAX_CODE_SIZE);
    const char *space = memchr(text.data, ' ', text.size);
    const char *line_end = memchr(text.data, '\r', text.size);
    bool has_code = space != NULL && (line_end == NULL || space < line_end);
    struct slice code = has_code ? slice_head(text, (size_t)(space - text.data)) : SLICE("ERR");

    if (stats->errors == NULL)
        stats->errors = dict_create();
    uint64_t *count = dict_get(stats->errors, code);
    if (count == NULL && dict_count(stats->errors) < MAX_ERROR_CODES) {
        count = xcalloc(1, sizeof *count);
        dict_put(stats->errors, code, count);
    }
    if (count != NULL)
        ++*count;
}

void stats_reset(struct stats *stats)
{
    dict_destroy(stats->errors, free);
    *stats = (struct stats){0};
}
