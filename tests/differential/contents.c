#include "tests/differential/contents.h"

#include "tests/differential/compare.h"

static const char *const databases[] = {"2", "1", "0"};

static const struct reading {
    const char *type;
    const char *model;
    enum mode mode;
    int since;
} readings[] = {
    {"string", "GET ?", MODE_EXACT, 0},
    {"hash", "HGETALL ?", MODE_UNORDERED_PAIRS, 0},
    {"hash", "HPEXPIRETIME ? FIELDS 8 m1 m2 m3 m4 m5 m6 1 ''", MODE_MILLISECONDS,
     VERSION_OF(7, 4, 0)},
    {"list", "LRANGE ? 0 -1", MODE_EXACT, 0},
    {"set", "SMEMBERS ?", MODE_UNORDERED, 0},
    {"zset", "ZRANGE ? 0 -1 WITHSCORES", MODE_EXACT, 0},
    {"stream", "XRANGE ? - +", MODE_EXACT, 0},
    {"stream", "XINFO STREAM ? FULL COUNT 0", MODE_STREAM_INFO, REFERENCE_VERSION},
};

static struct value ask_redis(struct duel *duel, const char *model, struct slice argument)
{
    struct words command = command_of(model, argument);
    struct value reply = duel_call(duel, &duel->redis, &command);
    words_free(&command);
    return reply;
}

static bool applies(const struct duel *duel, const struct reading *reading,
                    const struct value *type)
{
    return slice_is(value_text(type), reading->type) &&
           reading->since <= duel->contestants->redis_version;
}

/* How to compare a value with the copy of it that `loader`, unless NULL, has loaded as `key`. */
static enum mode mode_for_copy(struct duel *duel, const struct reading *reading,
                               struct side *loader, struct slice key)
{
    if (loader == NULL || strcmp(reading->type, "zset") != 0)
        return reading->mode;
    struct words query = command_of("OBJECT ENCODING ?", key);
    struct value encoding = duel_call(duel, loader, &query);
    bool is_small = slice_is(value_text(&encoding), "listpack");
    value_free(&encoding);
    words_free(&query);
    return is_small ? MODE_UNSIGNED_ZERO : reading->mode;
}

static void add_check(struct steps *checks, const char *model, struct slice key, enum mode mode)
{
    VECTOR_PUSH(checks, (struct step){.words = command_of(model, key), .mode = mode});
}

/* Lists the commands that read all that Redis has in the selected database. */
static void plan_checks(struct duel *duel, struct steps *checks)
{
    add_check(checks, "KEYS ?", SLICE("*"), MODE_UNORDERED);
    add_check(checks, "DBSIZE", SLICE(""), MODE_EXACT);
    struct value keys = ask_redis(duel, "KEYS ?", SLICE("*"));
    value_sort(&keys, 1);
    struct words type_query = command_of("TYPE ?", SLICE(""));
    for (size_t k = 0; k < keys.items.count; k++) {
        words_replace(&type_query, 1, value_text(&keys.items.items[k]));
        duel_send(duel, &duel->redis, &type_query);
    }
    struct value types = {.type = VALUE_ARRAY};
    for (size_t k = 0; k < keys.items.count; k++)
        VECTOR_PUSH(&types.items, duel_receive(duel, &duel->redis, &type_query));
    for (size_t k = 0; k < keys.items.count; k++) {
        struct slice key = value_text(&keys.items.items[k]);
        for (size_t i = 0; i < COUNT_OF(readings); i++) {
            if (applies(duel, &readings[i], &types.items.items[k]))
                add_check(checks, readings[i].model, key,
                          mode_for_copy(duel, &readings[i], duel->sole_loader, key));
        }
        add_check(checks, "PEXPIRETIME ?", key, MODE_MILLISECONDS);
    }
    value_free(&types);
    words_free(&type_query);
    value_free(&keys);
}

static void compare_database(struct duel *duel)
{
    struct steps checks = {0};
    plan_checks(duel, &checks);
    for (size_t i = 0; i < checks.count; i++) {
        duel_send(duel, &duel->redis, &checks.items[i].words);
        duel_send(duel, &duel->kvd, &checks.items[i].words);
    }
    for (size_t i = 0; i < checks.count; i++) {
        size_t noted = duel->transcript != NULL ? duel->transcript->size : 0;
        duel_judge(duel, &checks.items[i].words, checks.items[i].mode);
        if (duel->transcript != NULL && duel_goes_on(duel))
            duel->transcript->size = noted; /* only a check that fails is worth reading */
    }
    steps_free(&checks);
}

void compare_contents(struct duel *duel)
{
    for (size_t i = 0; i < COUNT_OF(databases); i++) {
        struct words select = command_of("SELECT ?", slice_from_string(databases[i]));
        duel_exchange(duel, &select, MODE_EXACT);
        words_free(&select);
        compare_database(duel);
    }
}

void check_payload(struct duel *duel, struct slice key, struct slice payload)
{
    struct value restored = ask_redis(duel, "RESTORE " SCRATCH_KEY " 0 ?", payload);
    if (restored.type == VALUE_ERROR)
        duel_fail(duel, &duel->kvd, "Redis refuses this payload: %s", restored.text.data);
    struct value type = ask_redis(duel, "TYPE ?", key);
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        if (!applies(duel, &readings[i], &type))
            continue;
        struct value original = ask_redis(duel, readings[i].model, key);
        struct value copy = ask_redis(duel, readings[i].model, SLICE(SCRATCH_KEY));
        enum mode mode = mode_for_copy(duel, &readings[i], &duel->redis, SLICE(SCRATCH_KEY));
        if (!replies_agree(mode, duel_has_old_redis(duel), &original, &copy))
            duel_fail(duel, &duel->kvd, "restored by Redis, this payload differs in %s",
                      readings[i].model);
        value_free(&original);
        value_free(&copy);
    }
    struct value removed = ask_redis(duel, "DEL ?", SLICE(SCRATCH_KEY));
    value_free(&removed);
    value_free(&type);
    value_free(&restored);
}

bool redis_restores(struct duel *duel, struct slice payload)
{
    struct value restored = ask_redis(duel, "RESTORE " SCRATCH_KEY " 0 ?", payload);
    struct value removed = ask_redis(duel, "DEL ?", SLICE(SCRATCH_KEY));
    bool taken = restored.type != VALUE_ERROR;
    value_free(&removed);
    value_free(&restored);
    return taken;
}
