#include "storage/read/probe.h"

static const struct view_run *next_run(struct probe *probe)
{
    for (; probe->partitions_left > 0; probe->partitions_left--, probe->partition++) {
        struct view_runs runs = view_row_runs(probe->partition);
        if (probe->next_run < runs.count)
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
