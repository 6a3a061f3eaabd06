/* A bar chart, in SVG, of how many times better than its peer kvd did. */
#ifndef TOOLS_BENCH_REPORT_CHART_H
#define TOOLS_BENCH_REPORT_CHART_H

#include "tools/bench/report/report.h"

struct chart_bar {
    char *label;
    double times_better; /* NAN for a heading */
};

/* A zeroed chart is empty. */
struct chart {
    VECTOR(struct chart_bar) bars;
};

/* Adds a bar for each of the report's rates that has a peer, and for each other target on
 * a ratio. */
void chart_add(struct chart *chart, const char *heading, const struct report *report);

void chart_print(const struct chart *chart, FILE *out);
void chart_free(struct chart *chart);

#endif
