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

/* Only a check that fails is kept in the transcript. */
static void check(struct duel *duel, const char *model, struct slice key, enum mode mode)
{
    size_t noted = duel->transcript != NULL ? duel->transcript->size : 0;
    struct words command = command_of(model, key);
    duel_exchange(duel, &command, mode);
    words_free(&command);
    if (duel->transcript != NULL && duel_goes_on(duel))
        duel->transcript->size = noted;
}

static void compare_key(struct duel *duel, struct slice key)
{
    struct value type = ask_redis(duel, "TYPE ?", key);
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        if (applies(duel, &readings[i], &type))
            check(duel, readings[i].model, key, readings[i].mode);
    }
    check(duel, "PEXPIRETIME ?", key, MODE_MILLISECONDS);
    value_free(&type);
}

void compare_contents(struct duel *duel)
{
    for (size_t i = 0; i < COUNT_OF(databases); i++) {
        struct words select = command_of("SELECT ?", slice_from_string(databases[i]));
        duel_exchange(duel, &select, MODE_EXACT);
        words_free(&select);
        check(duel, "KEYS ?", SLICE("*"), MODE_UNORDERED);
        struct value keys = ask_redis(duel, "KEYS ?", SLICE("*"));
        value_sort(&keys, 1);
        for (size_t k = 0; k < keys.items.count; k++)
            compare_key(duel, value_text(&keys.items.items[k]));
        value_free(&keys);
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
        if (!replies_agree(readings[i].mode, duel_has_old_redis(duel), &original, &copy))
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
