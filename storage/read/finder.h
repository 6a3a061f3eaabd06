/* Reads a key's present row from a view, in line. A finder belongs to one thread. */
#ifndef STORAGE_READ_FINDER_H
#define STORAGE_READ_FINDER_H

#include "storage/read/patcher.h"
#include "storage/read/probe.h"

/* Zero it to start. */
struct finder {
    struct row_reader rows;
    struct patcher patcher;
};

/* Has `tally` count its reads. */
void finder_tally(struct finder *finder, struct read_tally *tally);

/* Tries the probe's candidate and those after it, and leaves it at the one that has the key.
 * `*row` is borrowed until the next call, and is as its segment has it: without patches. */
MUST_CHECK enum status finder_locate(struct finder *finder, struct probe *probe, struct slice key,
                                     struct row *row, struct error *err);

/* The same, with patches. */
MUST_CHECK enum status finder_get(struct finder *finder, struct probe *probe, struct slice key,
                                  struct row *row, struct error *err);

/* Leaves it ready for use, with another view too. */
void finder_clear(struct finder *finder);

#endif
