/* Holds the rows of kvd's commands against what Redis 8.8 says of its own. */
#include "tests/daemon/fixture.h"

/* The items of a reply to COMMAND INFO, but for the last: the subcommands. */
static const char *const parts[] = {
    "name",     "arity",          "flags", "first key", "last key",
    "key step", "ACL categories", "tips",  "key specs",
};

struct reference {
    struct instance server;
    struct connection client;
};

/* The reply to COMMAND with `subcommand` and `name`, in RESP2. */
static struct value ask(struct connection *client, const char *subcommand, const char *name)
{
    char *line = xasprintf("COMMAND %s %s", subcommand, name);
    struct value reply = {0};
    enum receipt receipt = connection_call(client, line, &reply);
    free(line);
    assert_int_equal(receipt, RECEIPT_REPLY);
    assert_int_equal(reply.type, VALUE_ARRAY);
    return reply;
}

/* A field of what COMMAND DOCS gave for one command, or "". */
static const char *doc_field(const struct value *docs, const char *name)
{
    const struct value *pairs = docs->items.count == 2 ? &docs->items.items[1] : NULL;
    for (size_t i = 0; pairs != NULL && i + 1 < pairs->items.count; i += 2) {
        if (slice_is(value_text(&pairs->items.items[i]), name))
            return pairs->items.items[i + 1].text.data;
    }
    return "";
}

/* A key spec's notes are prose, and come first. */
static void drop_notes(struct value *specs)
{
    for (size_t i = 0; i < specs->items.count; i++) {
        struct value *spec = &specs->items.items[i];
        size_t count = slice_is(value_text(&spec->items.items[0]), "notes") ? 2 : 0;
        for (; count > 0; count--) {
            value_free(&spec->items.items[0]);
            VECTOR_REMOVE(&spec->items, 0);
        }
    }
}

static size_t count_difference(const char *name, const char *part, const char *ours,
                               const char *theirs)
{
    if (strcmp(ours, theirs) == 0)
        return 0;
    print_error("%s, %s:\n    kvd   %s\n    Redis %s\n", name, part, ours, theirs);
    return 1;
}

static size_t compare_info(const char *name, const struct value *ours, struct value *theirs)
{
    if (value_is_null(theirs))
        return count_difference(name, "existence", "yes", "no");
    drop_notes(&theirs->items.items[COUNT_OF(parts) - 1]);
    size_t differences = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct buffer our_text = {0};
        struct buffer their_text = {0};
        value_print(&our_text, &ours->items.items[i]);
        value_print(&their_text, &theirs->items.items[i]);
        differences += count_difference(name, parts[i], our_text.data, their_text.data);
        buffer_free(&our_text);
        buffer_free(&their_text);
    }
    return differences;
}

static size_t compare_command(struct connection *kvd, struct connection *redis, const char *name)
{
    struct value replies[] = {ask(kvd, "INFO", name), ask(redis, "INFO", name),
                              ask(kvd, "DOCS", name), ask(redis, "DOCS", name)};
    size_t differences = compare_info(name, &replies[0].items.items[0], &replies[1].items.items[0]);
    differences += count_difference(name, "group", doc_field(&replies[2], "group"),
                                    doc_field(&replies[3], "group"));
    /* A HELP is made for each group, and is as old as that. */
    if (strstr(name, "|help") == NULL)
        differences += count_difference(name, "since", doc_field(&replies[2], "since"),
                                        doc_field(&replies[3], "since"));
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        value_free(&replies[i]);
    return differences;
}

/* Whether kvd lacks one that it should have; commands after Redis 7.4 are free. */
static size_t check_presence(struct connection *kvd, struct connection *redis, const char *name)
{
    struct value ours = ask(kvd, "DOCS", name);
    struct value theirs = ask(redis, "DOCS", name);
    struct version since;
    bool required = version_parse(doc_field(&theirs, "since"), &since) &&
                    since.number < VERSION_OF(7, 5, 0) &&
                    strcmp(doc_field(&theirs, "group"), "module") != 0;
    bool wrong = required && ours.items.count == 0;
    if (wrong)
        print_error("%s is missing\n", name);
    value_free(&ours);
    value_free(&theirs);
    return wrong;
}

static bool start_reference(struct reference *redis)
{
    struct program program;
    struct version version;
    struct error err;
    enum status st = program_find(&program, PROGRAM_REDIS, &err);
    if (st == STATUS_NOT_FOUND)
        return false;
    assert_int_equal(st, STATUS_OK);
    assert_int_equal(program_version(&program, &version, &err), STATUS_OK);
    if (version.number / 1000 != VERSION_OF(8, 8, 0) / 1000)
        return false;
    assert_int_equal(instance_create(&redis->server, &program, NULL, &err), STATUS_OK);
    assert_int_equal(instance_start(&redis->server, NULL, &err), STATUS_OK);
    assert_int_equal(connection_open(&redis->client, redis->server.port, &err), STATUS_OK);
    return true;
}

static void the_rows_are_those_of_redis(void **state)
{
    struct fixture *kvd = *state;
    struct reference redis = {0};
    if (!start_reference(&redis)) {
        print_message("This needs Redis 8.8, in KVD_REDIS_SERVER or on PATH.\n");
        skip();
    }
    fixture_start(kvd, "");
    struct value ours = ask(&kvd->client, "LIST", "");
    struct value theirs = ask(&redis.client, "LIST", "");
    assert_true(ours.items.count > 250 && theirs.items.count > 250);

    size_t differences = 0;
    for (size_t i = 0; i < ours.items.count; i++) {
        const struct value *name = &ours.items.items[i];
        /* In Redis the FT commands are a module's, which not every build has. */
        if (!slice_starts_with(value_text(name), SLICE("kvd.")) &&
            !slice_starts_with(value_text(name), SLICE("ft.")))
            differences += compare_command(&kvd->client, &redis.client, name->text.data);
    }
    for (size_t i = 0; i < theirs.items.count; i++)
        differences += check_presence(&kvd->client, &redis.client, theirs.items.items[i].text.data);

    value_free(&ours);
    value_free(&theirs);
    connection_close(&redis.client);
    instance_destroy(&redis.server);
    assert_int_equal(differences, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {daemon_test(the_rows_are_those_of_redis)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
