/* GROUPBY: reduces matches, a column at a time, to one row for each distinct set of keys. */
#ifndef KVD_SEARCH_GROUPING_H
#define KVD_SEARCH_GROUPING_H

#include "kvd/search/allowance.h"
#include "kvd/search/request.h"
#include "storage/index.h"

struct grouping;

struct grouping *grouping_create(const struct search_request *request, struct allowance *allowance);
void grouping_destroy(struct grouping *grouping);

MUST_CHECK enum status grouping_add(struct grouping *grouping, struct matches *matches);

size_t grouping_count(const struct grouping *grouping);

/* Fills a group's row: its keys, whose texts are borrowed, and then its reducers' results. */
void grouping_get(const struct grouping *grouping, size_t index, struct cell *row);

#endif
