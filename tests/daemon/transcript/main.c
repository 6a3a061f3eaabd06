#include <getopt.h>
#include <stdio.h>

#include "tests/daemon/transcript/player.h"
#include "tests/support/kvd.h"

static const char usage[] =
    "usage: transcript [--paged | --against-redis | --record] FILE...\n"
    "Plays transcripts on kvd. tests/README.md describes them.\n"
    "  --paged          with tiny pages and a cold cache; only files that say \"! paged\"\n"
    "  --against-redis  on Redis, leaving out what is only for kvd\n"
    "  --record         on Redis, and write its replies where a file expects none yet\n";

static bool play_file(const char *path, const struct play_options *options)
{
    struct script script;
    struct error err;
    bool passed = true;
    enum status status = script_load(&script, path, &err);
    if (status == STATUS_OK && (!options->paged || script_has_action(&script, "paged"))) {
        passed = play(&script, options);
        (void)printf("%s %s\n", passed ? "ok    " : "FAILED", path);
        (void)fflush(stdout);
    }
    if (script.changed)
        status = script_save(&script, &err);
    if (status != STATUS_OK)
        (void)fprintf(stderr, "%s\n", err.message);
    script_free(&script);
    return passed && status == STATUS_OK;
}

int main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"paged", no_argument, NULL, 'p'},
        {"against-redis", no_argument, NULL, 'a'},
        {"record", no_argument, NULL, 'r'},
        {0},
    };
    int mode = getopt_long(argc, argv, "", flags, NULL);
    if (mode == '?' || getopt_long(argc, argv, "", flags, NULL) != -1 || optind == argc) {
        (void)fputs(usage, stderr);
        return 2;
    }
    struct play_options options = {.paged = mode == 'p', .record = mode == 'r'};
    struct error err = {.message = "Redis is not installed; KVD_REDIS_SERVER can name it"};
    enum status status = mode == 'a' || mode == 'r'
                             ? program_find(&options.program, PROGRAM_REDIS, &err)
                             : find_kvd(&options.program, &err);
    if (status != STATUS_OK) {
        (void)fprintf(stderr, "%s\n", err.message);
        return 2;
    }
    bool passed = true;
    for (int i = optind; i < argc; i++)
        passed &= play_file(argv[i], &options);
    return passed ? 0 : 1;
}
