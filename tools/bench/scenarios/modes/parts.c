#include "tools/bench/scenarios/modes/parts.h"

static void define_keyspace(struct server *server, const char *words, enum write_mode mode)
{
    char *command = xasprintf("KVD.KEYSPACE %s MODE %s", words, write_mode_name(mode));
    bench_progress(server->bench, "%s", command);
    (void)server_ask(server, command);
    free(command);
    server->mode = mode;
}

void start_in_mode(struct server *server, struct bench *bench, size_t budget, enum write_mode mode)
{
    server_create(server, bench, PROGRAM_KVD,
                  (struct server_settings){.budget = bench_budget(bench, budget)});
    server_start(server);
    define_keyspace(server, "CREATE " KEYSPACE_NAME " DB 0", mode);
}

void change_mode(struct server *server, enum write_mode mode)
{
    define_keyspace(server, "ALTER " KEYSPACE_NAME, mode);
}

void finish_writing(struct server *server)
{
    (void)server_ask(server, "KVD.COMMIT");
    measure_settle(server);
}

void record_by_mode(struct server *server, const char *subject, const char *name, enum unit unit,
                    double sample)
{
    server_record(server, &(struct metric){subject, name, unit, .is_by_mode = true}, sample);
}
