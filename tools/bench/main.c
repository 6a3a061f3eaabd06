/* kvd-bench: measures kvd beside its peers. docs/benchmarks.md describes the method. */
#include <errno.h>

#include "tools/bench/rig/scratch.h"
#include "tools/bench/scenarios/scenario.h"

enum {
    EXIT_USAGE = 2
};

static const struct scenario *const scenarios[] = {
    &hot_scenario,         &large_scenario,  &bgsave_scenario, &backup_scenario,
    &collections_scenario, &cache_scenario,  &modes_scenario,  &history_scenario,
    &replication_scenario, &search_scenario,
};

static void print_help(void)
{
    (void)printf("%s\nScenarios, and their rows:\n", options_help);
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        (void)printf("  %-12s %s\n%14s", scenarios[i]->name, scenarios[i]->summary, "");
        for (const char *const *row = scenarios[i]->rows; *row != NULL; row++)
            (void)printf(" %s", *row);
        (void)putchar('\n');
    }
}

static bool is_named(const struct options *options, const struct scenario *scenario)
{
    for (size_t i = 0; i < options->scenarios.count; i++) {
        if (strcmp(options->scenarios.items[i], scenario->name) == 0)
            return true;
    }
    return options->scenarios.count == 0;
}

static bool has_row(const struct scenario *scenario, struct slice name)
{
    for (const char *const *row = scenario->rows; *row != NULL; row++) {
        if (slice_is(name, *row))
            return true;
    }
    return false;
}

static bool is_wanted(const struct options *options, const struct scenario *scenario)
{
    bool has_wanted_row = options->rows.count == 0;
    for (size_t i = 0; i < options->rows.count; i++)
        has_wanted_row |= has_row(scenario, options->rows.items[i]);
    return has_wanted_row && is_named(options, scenario);
}

static enum status check_names(const struct options *options, struct error *err)
{
    for (size_t i = 0; i < options->scenarios.count; i++) {
        const char *name = options->scenarios.items[i];
        bool exists = false;
        for (size_t j = 0; j < COUNT_OF(scenarios); j++)
            exists |= strcmp(name, scenarios[j]->name) == 0;
        if (!exists)
            return error_set(err, STATUS_INVALID, "there is no scenario \"%s\"", name);
    }
    for (size_t i = 0; i < options->rows.count; i++) {
        struct slice name = options->rows.items[i];
        bool exists = false;
        for (size_t j = 0; j < COUNT_OF(scenarios); j++)
            exists |= is_named(options, scenarios[j]) && has_row(scenarios[j], name);
        if (!exists)
            return error_set(err, STATUS_INVALID, "the chosen scenarios have no row \"%.*s\"",
                             SLICE_ARGS(name));
    }
    return STATUS_OK;
}

static void run_scenario(struct bench *bench, const struct scenario *scenario, FILE *tsv)
{
    int failures_before = bench->failures;
    bench_progress(bench, "%s: %s", scenario->name, scenario->summary);
    scenario->run(bench);
    (void)printf("\n### %s: %s\n", scenario->name, scenario->summary);
    report_print_markdown(&bench->report, stdout);
    if (bench->failures > failures_before)
        (void)puts("\n**A server failed or gave a wrong reply; the progress lines say how.**");
    if (tsv != NULL)
        report_print_tsv(&bench->report, scenario->name, tsv);
    (void)fflush(NULL);
    report_free(&bench->report);
}

static enum status run_all(struct bench *bench, char **argv, struct error *err)
{
    const char *tsv_path = bench->options->tsv_path;
    FILE *tsv = NULL;
    if (tsv_path != NULL) {
        tsv = fopen(tsv_path, "we");
        if (tsv == NULL)
            return error_from_errno(err, errno, "could not create \"%s\"", tsv_path);
        (void)fputs("scenario\tsubject\tfigure\tunit\tserver\trun\tvalue\n", tsv);
    }

    (void)fputs("- Command: `kvd-bench", stdout);
    for (char **word = argv + 1; *word != NULL; word++)
        (void)printf(" %s", *word);
    (void)puts("`");
    bench_print_setting(bench, stdout);
    (void)fflush(NULL);
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        if (is_wanted(bench->options, scenarios[i]))
            run_scenario(bench, scenarios[i], tsv);
    }

    if (tsv == NULL)
        return STATUS_OK;
    bool lost_output = ferror(tsv) != 0;
    if (fclose(tsv) != 0 || lost_output)
        return error_set(err, STATUS_IO, "could not write all of \"%s\"", tsv_path);
    return STATUS_OK;
}

static int run(const struct options *options, char **argv)
{
    struct error err;
    char *scratch = NULL;
    struct bench bench = {0};
    enum status status = scratch_enter(options->dir, &scratch, &err);
    if (status == STATUS_OK)
        status = bench_init(&bench, options, scratch, &err);
    if (status == STATUS_OK)
        status = run_all(&bench, argv, &err);
    if (status != STATUS_OK)
        (void)fprintf(stderr, "kvd-bench: %s\n", err.message);
    bench_free(&bench);
    free(scratch);
    return status == STATUS_OK && bench.failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct options options;
    struct error err;
    int exit_status = EXIT_SUCCESS;
    if (options_parse(&options, argc, argv, &err) != STATUS_OK ||
        check_names(&options, &err) != STATUS_OK) {
        (void)fprintf(stderr, "kvd-bench: %s\nTry kvd-bench --help.\n", err.message);
        exit_status = EXIT_USAGE;
    } else if (options.help) {
        print_help();
    } else if (options.version) {
        (void)puts("kvd-bench " KVD_VERSION);
    } else {
        exit_status = run(&options, argv);
    }
    options_free(&options);
    return exit_status;
}
