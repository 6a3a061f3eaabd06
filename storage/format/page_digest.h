/* Pages are the rows of table 0. They have no key, and their "digest" is not a hash: it is the
 * 48-bit value id and then the 48-bit page number, so that a value's pages lie together. */
#ifndef STORAGE_FORMAT_PAGE_DIGEST_H
#define STORAGE_FORMAT_PAGE_DIGEST_H

#include "storage/format/row.h"

enum {
    PAGES_TABLE = 0,
    PAGE_TAG = 1,
};

static inline struct digest page_digest(uint64_t value, uint64_t number)
{
    return (struct digest){value << 16 | number >> 32, (uint32_t)number};
}

static inline uint64_t page_digest_value(struct digest digest)
{
    return digest.high >> 16;
}

#endif
