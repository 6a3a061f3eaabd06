/* A row: the unit that is cached, flushed and located. */
#ifndef STORAGE_FORMAT_ROW_H
#define STORAGE_FORMAT_ROW_H

#include <stdint.h>

#include "base/bytes.h"
#include "base/slice.h"

/* 96 bits of a keyed hash of the key. Rows are identified and ordered by it. */
struct digest {
    uint64_t high;
    uint32_t low;
};

static inline bool digest_equal(struct digest a, struct digest b)
{
    return a.high == b.high && a.low == b.low;
}

static inline bool digest_less(struct digest a, struct digest b)
{
    return a.high != b.high ? a.high < b.high : a.low < b.low;
}

/* A tag is never 0. Its low six bits are the caller's; the engine reads these two. */
enum {
    /* The due time is only that of a part of the value, so the row does not count as expiring. */
    ROW_PART_DUE = 0x40,
    /* The payload starts with a 64-bit little-endian value id. That value's pages live for as long
     * as some row says so. */
    ROW_OWNS_PAGES = 0x80,
};

/* Key and payload together. */
#define ROW_MAX_SIZE ((size_t)1900 * 1024 * 1024)

/* Borrowed: the function that fills one says for how long. */
struct row {
    struct slice key;
    struct slice payload;
    int64_t due; /* when the row wants attention, in Unix ms; 0 for never */
    uint8_t tag;
};

/* Of a row that owns pages. */
static inline uint64_t row_value_id(const struct row *row)
{
    return row->payload.size >= sizeof(uint64_t) ? load_le64(row->payload.data) : 0;
}

static inline bool row_expires(uint8_t tag, int64_t due)
{
    return due != 0 && (tag & ROW_PART_DUE) == 0;
}

#endif
