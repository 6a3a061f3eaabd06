#include "tools/bench/rig/options.h"

const char options_help[] =
    "Usage: kvd-bench [OPTION]... [SCENARIO]...\n"
    "Starts kvd and its peers on loopback, measures them in turn, checks every reply, and\n"
    "prints Markdown tables. With no scenario it runs all, which takes an hour or more.\n"
    "\n"
    "  --only ROW,...    run only these rows\n"
    "  --scale FACTOR    shrink or grow the data and the budgets (0.0001 to 10; default 1)\n"
    "  --seconds N       the length of every timed run (default: the row's own)\n"
    "  --runs N          the number of runs behind each median (default: the scenario's own)\n"
    "  --peers NAME,...  of redis, valkey and kvrocks, or none (default: all that are found)\n"
    "  --kvd FILE        the server under test (default: the kvd beside kvd-bench)\n"
    "  --dir FOLDER      where the servers' files go; it must be on a disk (default: /var/tmp)\n"
    "  --tsv FILE        also write each run's figures there\n"
    "  --chart FILE      also draw the ratios there, as SVG\n"
    "  --help, --version\n"
    "\n"
    "Peers are found through KVD_REDIS_SERVER, KVD_VALKEY_SERVER and KVD_KVROCKS, else on PATH.\n"
    "The exit status is 1 if a server failed or a reply was wrong, and 2 for a wrong command\n"
    "line. A missed target does not change it.\n";

static enum status parse_number(const char *name, const char *text, double least, double most,
                                double *number, struct error *err)
{
    char *end;
    *number = strtod(text, &end);
    if (*end != '\0' || !(*number >= least && *number <= most))
        return error_set(err, STATUS_INVALID, "%s takes a number from %g to %g, not \"%s\"", name,
                         least, most, text);
    return STATUS_OK;
}

static enum status parse_runs(struct options *options, const char *text, struct error *err)
{
    double runs;
    enum status status = parse_number("--runs", text, 1, 100, &runs, err);
    if (status != STATUS_OK)
        return status;
    options->runs = (int)runs;
    if (options->runs != runs)
        return error_set(err, STATUS_INVALID, "--runs takes a whole number, not \"%s\"", text);
    return STATUS_OK;
}

/* Takes the first item off a list with commas, and sets the list to NULL after the last. */
static struct slice take_item(const char **list)
{
    struct slice item = slice_of(*list, strcspn(*list, ","));
    *list = item.data[item.size] == ',' ? item.data + item.size + 1 : NULL;
    return item;
}

static enum status parse_peers(struct options *options, const char *list, struct error *err)
{
    for (int peer = PROGRAM_REDIS; peer < CONTENDER_COUNT; peer++)
        options->skips[peer] = true;
    while (list != NULL) {
        struct slice name = take_item(&list);
        int peer = PROGRAM_REDIS;
        while (peer < CONTENDER_COUNT && !slice_is(name, contender_name(peer)))
            peer++;
        if (peer < CONTENDER_COUNT)
            options->skips[peer] = false;
        else if (!slice_is(name, "none"))
            return error_set(err, STATUS_INVALID, "there is no peer \"%.*s\"", SLICE_ARGS(name));
    }
    return STATUS_OK;
}

static enum status parse_valued(struct options *options, const char *name, const char *value,
                                struct error *err)
{
    if (strcmp(name, "--scale") == 0)
        return parse_number(name, value, 0.0001, 10, &options->scale, err);
    if (strcmp(name, "--seconds") == 0)
        return parse_number(name, value, 0.001, 3600, &options->seconds, err);
    if (strcmp(name, "--runs") == 0)
        return parse_runs(options, value, err);
    if (strcmp(name, "--peers") == 0)
        return parse_peers(options, value, err);

    if (strcmp(name, "--only") == 0) {
        while (value != NULL)
            VECTOR_PUSH(&options->rows, take_item(&value));
    } else if (strcmp(name, "--kvd") == 0) {
        options->kvd_path = value;
    } else if (strcmp(name, "--dir") == 0) {
        options->dir = value;
    } else if (strcmp(name, "--tsv") == 0) {
        options->tsv_path = value;
    } else if (strcmp(name, "--chart") == 0) {
        options->chart_path = value;
    } else {
        return error_set(err, STATUS_INVALID, "there is no option \"%s\"", name);
    }
    return STATUS_OK;
}

enum status options_parse(struct options *options, int argc, char **argv, struct error *err)
{
    *options = (struct options){.scale = 1, .dir = "/var/tmp"};
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (word[0] != '-') {
            VECTOR_PUSH(&options->scenarios, word);
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            options->help = true;
        } else if (strcmp(word, "--version") == 0) {
            options->version = true;
        } else if (i + 1 == argc) {
            return error_set(err, STATUS_INVALID, "\"%s\" is no option, or lacks its value", word);
        } else if (parse_valued(options, word, argv[++i], err) != STATUS_OK) {
            return error_status(err);
        }
    }
    return STATUS_OK;
}

void options_free(struct options *options)
{
    VECTOR_FREE(&options->rows);
    VECTOR_FREE(&options->scenarios);
}
