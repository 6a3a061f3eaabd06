/* The query language, which is that of Redis's dialect 2 for TAG and NUMERIC fields.
 * Manual: docs/search.md. */
#ifndef KVD_SEARCH_QUERY_H
#define KVD_SEARCH_QUERY_H

#include "base/error.h"
#include "kvd/search/schema.h"
#include "storage/index/predicate.h"

enum {
    QUERY_MAX_DEPTH = 64, /* of parentheses and negations */
    QUERY_MAX_TERMS = 16 * 1024,
    QUERY_MAX_TAG_BYTES = 1024 * 1024,
};

/* Names and values, in turn. */
struct query_parameters {
    const struct slice *words;
    size_t count;
};

/* NULL on failure; the message then starts with the error's code and names the offset. */
struct predicate *query_parse(const struct schema *schema, struct slice text,
                              struct query_parameters parameters, struct error *err);

/* "5", "(5" or "-inf": one end of a range, as the nearest number that lies inside. */
MUST_CHECK bool query_parse_bound(struct slice text, bool is_upper, double *bound);

/* A NaN bound leaves no number inside. */
struct predicate *query_range(size_t column, double min, double max);

#endif
