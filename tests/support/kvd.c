#include "tests/support/kvd.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>

enum status find_kvd(struct program *kvd, struct error *err)
{
    const char *named = getenv("KVD_SERVER");
    if (named != NULL && *named != '\0')
        return program_find(kvd, PROGRAM_KVD, err);
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL)
        return error_from_errno(err, errno, "could not find this program's folder");
    char *path = xasprintf("%s/kvd", dirname(self));
    enum status status = program_at(kvd, PROGRAM_KVD, path, err);
    free(path);
    return status;
}

enum status start_with_flags(struct instance *server, const struct words *flags, struct error *err)
{
    bool is_kvd = server->program.kind == PROGRAM_KVD;
    size_t divider = words_find(flags, "kvd:");
    size_t next = 0;
    struct words all = {0};
    if (divider > 0 && flags->items[0].data[0] != '-')
        words_add(&all, flags->items[next++]); /* a config file */
    (void)words_add_line(&all, SLICE("--enable-debug-command yes"));
    if (!is_kvd)
        (void)words_add_line(&all, SLICE("--appendonly yes"));
    for (; next < (is_kvd ? flags->count : divider); next++) {
        if (next != divider)
            words_add(&all, flags->items[next]);
    }
    const char **argv = words_to_argv(&all);
    enum status status = instance_start(server, argv, err);
    free(argv);
    words_free(&all);
    return status;
}

void show_log(const struct instance *server)
{
    struct buffer log = {0};
    instance_read_log(server, &log);
    size_t skipped = log.size - MIN_OF(log.size, 16 * KIB);
    (void)fprintf(stderr, "--- the log of %s ---\n%s---\n", server->program.name,
                  log.data + skipped);
    buffer_free(&log);
}
