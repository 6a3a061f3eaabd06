/* An indexer: the owner's description of a secondary index. It turns a row into cells, one for each
 * column; the engine does not know what either means.
 *
 * Threads: any. An indexer is immutable, and its functions depend on their arguments alone. */
#ifndef STORAGE_INDEX_INDEXER_H
#define STORAGE_INDEX_INDEXER_H

#include <math.h>

#include "base/buffer.h"
#include "storage/format/row.h"

enum column_kind {
    COLUMN_NUMBER,
    COLUMN_TEXT, /* which is found by the tags that it splits into */
};

/* The member of the other kind is always absent. */
struct cell {
    double number;     /* NaN if absent; never -0 */
    struct slice text; /* data is NULL if absent */
};

#define ABSENT_CELL ((struct cell){.number = NAN})

static inline bool cell_is_absent(const struct cell *cell)
{
    return cell->text.data == NULL && isnan(cell->number);
}

/* What a row is to an index. Stored in segments: never renumber. */
enum row_class {
    ROW_DOCUMENT, /* it has cells */
    ROW_REJECTED, /* it would have, but they are invalid */
    ROW_OPAQUE,   /* the row alone does not tell */
    ROW_UNRELATED,
};

struct indexer {
    uint32_t table;
    struct slice identity; /* indexers with the same one do the same, in every run */
    const enum column_kind *columns;
    size_t column_count;

    /* As of before the row's due time. Whether it is unrelated follows from its key and tag.
     * Texts are borrowed from the row. */
    enum row_class (*extract)(const struct indexer *indexer, const struct row *row,
                              struct cell *cells);
    /* Appends each tag of the text, as encode_sized() does. */
    void (*split)(const struct indexer *indexer, size_t column, struct slice text,
                  struct buffer *tags);
    void (*destroy)(struct indexer *indexer);
};

#endif
