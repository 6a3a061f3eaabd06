#include "storage/read/probe.h"

enum {
    RUNS_AT_ONCE = 16
};

/* Asking a locator waits for memory twice, and there may be a hundred to ask. */
static void prefetch_runs(const struct view_run *runs, size_t count, struct digest digest)
{
    const struct segment *segments[RUNS_AT_ONCE];
    size_t segment_count = 0;
    for (const struct view_run *run = runs; run < runs + count; run++) {
        size_t index = view_run_seek(run, digest);
        if (index < run->segment_count) {
            segments[segment_count++] = run->segments[index].segment;
            prefetch_bytes(run->segments[index].segment, SEGMENT_PROBED_SIZE);
        }
    }
    const struct locator *locators[RUNS_AT_ONCE];
    size_t locator_count = 0;
    for (size_t i = 0; i < segment_count; i++) {
        if (!segment_is_unhashed(segments[i]) && !digest_less(digest, segments[i]->first))
            locators[locator_count++] = &segments[i]->locator;
    }
    locators_prefetch(locators, locator_count, digest.high);
}

static const struct view_run *next_run(struct probe *probe)
{
    for (; probe->partitions_left > 0; probe->partitions_left--, probe->partition++) {
        struct view_runs runs = view_row_runs(probe->partition);
        size_t left = runs.count - probe->next_run;
        if (left > 2 && probe->next_run % RUNS_AT_ONCE == 0 &&
            !run_is_unhashed(runs.runs[probe->next_run].label))
            prefetch_runs(&runs.runs[probe->next_run], MIN_OF(left, (size_t)RUNS_AT_ONCE),
                          probe->digest);
        if (left > 0)
            return &runs.runs[probe->next_run++];
        probe->next_run = 0;
    }
    return NULL;
}

bool probe_next(struct probe *probe)
{
    for (;;) {
        while (probe->untried.first < probe->untried.end) {
            probe->row = probe->untried.first++;
            if (!bitmap_has(probe->segment->dead, probe->row))
                return true;
        }
        const struct view_run *run = next_run(probe);
        if (run == NULL)
            return false;
        size_t index = view_run_seek(run, probe->digest);
        if (index < run->segment_count) {
            probe->segment = &run->segments[index];
            probe->untried = segment_candidates(probe->segment->segment, probe->digest);
        }
    }
}
