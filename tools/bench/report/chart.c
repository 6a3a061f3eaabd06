#include "tools/bench/report/chart.h"

#include <math.h>

/* The scale is logarithmic, and a bar that passes either end of it is cut there. */
enum {
    LEAST_DOUBLINGS = -2,
    MOST_DOUBLINGS = 6,
    DOUBLING_WIDTH = 52,
    LABEL_WIDTH = 330,
    LEVEL_X = LABEL_WIDTH - LEAST_DOUBLINGS * DOUBLING_WIDTH,
    WIDTH = LEVEL_X + (MOST_DOUBLINGS + 1) * DOUBLING_WIDTH,
    LINE_HEIGHT = 20,
    TOP = 50,
};

static bool is_charted(const struct metric *metric)
{
    return !metric->is_detail && !metric->is_by_mode &&
           (metric->unit == UNIT_RATE || metric->bound == BOUND_RATIO_AT_MOST);
}

void chart_add(struct chart *chart, const char *heading, const struct report *report)
{
    size_t count_before = chart->bars.count;
    for (size_t i = 0; i < report->lines.count; i++) {
        const struct metric *metric = &report->lines.items[i].metric;
        double ratio = report_ratio(report, metric);
        if (!is_charted(metric) || !(ratio > 0))
            continue;
        if (chart->bars.count == count_before)
            VECTOR_PUSH(&chart->bars, ((struct chart_bar){xasprintf("%s", heading), NAN}));
        bool is_rate = metric->unit == UNIT_RATE;
        char *label =
            xasprintf("%s%s%s (%s)", metric->subject, is_rate ? "" : ": ",
                      is_rate ? "" : metric->name, contender_name(report_peer(report, metric)));
        VECTOR_PUSH(&chart->bars, ((struct chart_bar){label, is_rate ? ratio : 1 / ratio}));
    }
}

/* Labels are the scenarios' own words, which hold no markup. */
static void print_bar(const struct chart_bar *bar, int y, FILE *out)
{
    if (isnan(bar->times_better)) {
        (void)fprintf(out, "<text x=\"8\" y=\"%d\" font-weight=\"bold\">%s</text>\n", y,
                      bar->label);
        return;
    }
    double doublings = fmin(fmax(log2(bar->times_better), LEAST_DOUBLINGS), MOST_DOUBLINGS);
    double end = LEVEL_X + doublings * DOUBLING_WIDTH;
    (void)fprintf(out,
                  "<text x=\"20\" y=\"%d\">%s</text>"
                  "<rect x=\"%.0f\" y=\"%d\" width=\"%.0f\" height=\"14\" fill=\"%s\"/>"
                  "<text x=\"%.0f\" y=\"%d\">%.*f×</text>\n",
                  y, bar->label, fmin(end, LEVEL_X), y - 11, fabs(end - LEVEL_X),
                  doublings >= 0 ? "#2b7bba" : "#d9772b", fmax(end, LEVEL_X) + 4, y,
                  bar->times_better >= 10 ? 0 : 2, bar->times_better);
}

void chart_print(const struct chart *chart, FILE *out)
{
    int height = TOP + (int)(chart->bars.count + 1) * LINE_HEIGHT;
    (void)fprintf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "font-family=\"sans-serif\" font-size=\"12\">\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
                  "<text x=\"8\" y=\"20\" font-size=\"14\">"
                  "How many times better kvd did than the peer named</text>\n",
                  WIDTH, height);
    for (int doublings = LEAST_DOUBLINGS; doublings <= MOST_DOUBLINGS; doublings++) {
        int x = LEVEL_X + doublings * DOUBLING_WIDTH;
        (void)fprintf(out,
                      "<path d=\"M%d %dV%d\" stroke=\"%s\"/>"
                      "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%g×</text>\n",
                      x, TOP, height - 8, doublings == 0 ? "black" : "#ddd", x, TOP - 6,
                      ldexp(1, doublings));
    }
    for (size_t i = 0; i < chart->bars.count; i++)
        print_bar(&chart->bars.items[i], TOP + (int)(i + 1) * LINE_HEIGHT, out);
    (void)fputs("</svg>\n", out);
}

void chart_free(struct chart *chart)
{
    for (size_t i = 0; i < chart->bars.count; i++)
        free(chart->bars.items[i].label);
    VECTOR_FREE(&chart->bars);
}
