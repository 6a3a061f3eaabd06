/* with-server [--against-redis] PATH [ARGUMENT]...
 *
 * Runs a program in a scratch folder, with KVD_PORT naming the loopback port of a fresh server,
 * and KVD_SERVER its executable. Fails if the program does, or if the server does not then exit
 * with 0 on SIGTERM. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/kvd.h"
#include "tools/launch/process.h"

enum {
    PROGRAM_PATIENCE_MS = 120000
};

static int complain(const struct error *err)
{
    (void)fprintf(stderr, "with-server: %s\n", err->message);
    return EXIT_FAILURE;
}

static int run_against(struct instance *server, const char *const *argv)
{
    struct error err;
    if (instance_start(server, NULL, &err) != STATUS_OK)
        return complain(&err);
    char port[16];
    (void)snprintf(port, sizeof port, "%d", server->port);
    setenv("KVD_PORT", port, 1);
    setenv("KVD_SERVER", server->program.path, 1);

    struct process_plan plan = {argv[0], argv, server->folder, STDOUT_FILENO, -1};
    pid_t pid;
    if (process_spawn(&plan, &pid, &err) != STATUS_OK)
        return complain(&err);
    int program_status = process_finish(pid, PROGRAM_PATIENCE_MS);
    int server_status = instance_stop(server, SIGTERM);
    if (program_status == 0 && server_status == 0)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "with-server: the program ended with %d, and the server with %d\n",
                  program_status, server_status);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    bool on_redis = argc > 1 && strcmp(argv[1], "--against-redis") == 0;
    int first = on_redis ? 2 : 1;
    if (first >= argc) {
        (void)fputs("Usage: with-server [--against-redis] PATH [ARGUMENT]...\n", stderr);
        return EXIT_FAILURE;
    }
    struct program program;
    struct instance server;
    struct error err = {.message = "Redis is not installed"};
    enum status st =
        on_redis ? program_find(&program, PROGRAM_REDIS, &err) : find_kvd(&program, &err);
    if (st != STATUS_OK || instance_create(&server, &program, NULL, &err) != STATUS_OK)
        return complain(&err);
    int status = run_against(&server, (const char *const *)argv + first);
    if (status != EXIT_SUCCESS)
        show_log(&server);
    instance_destroy(&server);
    return status;
}
