#include "storage/mow/probe.h"

bool probe_next(struct probe *probe)
{
    for (;;) {
        while (probe->untried.first < probe->untried.end) {
            probe->row = probe->untried.first++;
            if (!bitmap_has(probe->segment->dead, probe->row))
                return true;
        }
        if (probe->table == NULL || probe->next_rowset == probe->table->rowset_count)
            return false;
        const struct view_rowset *rowset = &probe->table->rowsets[probe->next_rowset++];
        size_t index = view_rowset_seek(rowset, probe->digest);
        if (index < rowset->segment_count) {
            probe->segment = &rowset->segments[index];
            probe->untried = segment_candidates(probe->segment->segment, probe->digest);
        }
    }
}
