#include "tests/differential/play.h"

#include <signal.h>

#include "tests/differential/compare.h"
#include "tests/differential/events.h"
#include "tests/differential/listener.h"
#include "tests/differential/lockstep.h"
#include "tests/support/kvd.h"

enum {
    LONGEST_PIPELINE = 100
};

/* What Redis is asked just before a step, to learn which replies would be right; or NULL. */
static const char *probe_model(const struct step *step)
{
    if (step->mode == MODE_SMALL || step->mode == MODE_SMALL_PAIRS)
        return "OBJECT ENCODING ?";
    if (step->mode != MODE_DRAWN)
        return NULL;
    if (step_is(step, "RANDOMKEY"))
        return "KEYS *";
    if (step_is(step, "HRANDFIELD"))
        return "HGETALL ?";
    return step_is(step, "ZRANDMEMBER") ? "ZRANGE ? 0 -1 WITHSCORES" : "SMEMBERS ?";
}

static void send_step(struct duel *duel, const struct step *step)
{
    const char *model = probe_model(step);
    if (model != NULL) {
        struct words probe =
            command_of(model, step->words.count > 1 ? step->words.items[1] : SLICE(""));
        duel_send(duel, &duel->redis, &probe);
        words_free(&probe);
    }
    duel_send(duel, &duel->redis, &step->words);
    duel_send(duel, &duel->kvd, &step->words);
}

static enum mode settle_order(enum mode mode, const struct value *encoding)
{
    if (mode != MODE_SMALL && mode != MODE_SMALL_PAIRS)
        return mode;
    if (slice_is(value_text(encoding), "listpack") || slice_is(value_text(encoding), "intset"))
        return MODE_EXACT;
    return mode == MODE_SMALL ? MODE_UNORDERED : MODE_UNORDERED_PAIRS;
}

static struct draw draw_of(const struct step *step)
{
    const struct words *words = &step->words;
    return (struct draw){.paired = step_is(step, "HRANDFIELD") || step_is(step, "ZRANDMEMBER"),
                         .with_values = words->count > 3,
                         .distinct = words->count < 3 || words->items[2].data[0] != '-'};
}

static void judge_step(struct duel *duel, const struct step *step)
{
    struct value probe = {0};
    if (probe_model(step) != NULL)
        probe = duel_receive(duel, &duel->redis, &step->words);
    struct value redis = duel_receive(duel, &duel->redis, &step->words);
    struct value kvd = duel_receive(duel, &duel->kvd, &step->words);
    bool old_redis = duel_has_old_redis(duel);
    enum mode mode = settle_order(step->mode, &probe);
    bool agreed = replies_agree(mode == MODE_DRAWN ? MODE_TYPE : mode, old_redis, &redis, &kvd);
    if (agreed && mode == MODE_DRAWN && kvd.type != VALUE_ERROR)
        agreed = is_drawn_from(&kvd, &probe, draw_of(step), old_redis);
    duel_record(duel, &step->words, mode, agreed, &redis, &kvd);
    value_free(&kvd);
    value_free(&redis);
    value_free(&probe);
}

/* Plays the steps from `first` that can go in one write, and returns the next. */
static size_t play_pipeline(struct duel *duel, size_t first)
{
    const struct steps *steps = &duel->episode->steps;
    size_t end = first;
    while (end < steps->count && end - first < LONGEST_PIPELINE &&
           !needs_lockstep(&steps->items[end]))
        send_step(duel, &steps->items[end++]);
    connection_flush(&duel->kvd.client);
    for (size_t i = first; i < end && duel_goes_on(duel); i++) {
        duel->current = i;
        judge_step(duel, &steps->items[i]);
    }
    return end;
}

/* Whether Redis gets the same commands as kvd, and so should tell of the same. */
static bool is_played_alike(const struct step *step)
{
    return probe_model(step) == NULL && step->mode != MODE_POP && step->mode != MODE_SCAN &&
           step->mode != MODE_DUMP && step->mode != MODE_EVENT;
}

/* Each server finds such a key in its own time, so these steps are left out. */
static bool may_leave_expired_key(const struct step *step)
{
    return step->mode == MODE_PAUSE ||
           (step_mentions(step, "MSETEX") &&
            (step_mentions(step, "EXAT") || step_mentions(step, "PXAT")));
}

static void play_and_listen(struct duel *duel, const struct step *step)
{
    if (may_leave_expired_key(step))
        return;
    if (needs_lockstep(step)) {
        play_in_lockstep(duel, step);
    } else {
        send_step(duel, step);
        judge_step(duel, step);
    }
    if (step->mode == MODE_EVENT)
        listeners_connect(duel);
    else if (is_played_alike(step))
        listeners_compare(duel, step);
    else
        listeners_discard(duel);
}

static void play_steps(struct duel *duel)
{
    const struct steps *steps = &duel->episode->steps;
    duel_start(duel, &duel->redis, "");
    duel_start(duel, &duel->kvd, "");
    duel_connect(duel);
    if (duel->episode->listens)
        listeners_connect(duel);
    for (size_t next = 0; next < steps->count && duel_goes_on(duel);) {
        duel->current = next;
        if (duel->episode->listens)
            play_and_listen(duel, &steps->items[next++]);
        else if (needs_lockstep(&steps->items[next]))
            play_in_lockstep(duel, &steps->items[next++]);
        else
            next = play_pipeline(duel, next);
    }
    if (duel_goes_on(duel))
        duel->current = steps->count;
    stop_kvd(duel, SIGTERM);
}

static void side_free(struct side *side)
{
    connection_close(&side->client);
    connection_close(&side->listener);
    value_free(&side->payload);
    if (side->server.folder != NULL)
        instance_destroy(&side->server);
}

struct outcome play_episode(const struct contestants *contestants, const struct episode *episode,
                            struct buffer *transcript)
{
    struct duel duel = {.contestants = contestants, .episode = episode, .transcript = transcript};
    struct error err;
    if (instance_create(&duel.kvd.server, &contestants->kvd, NULL, &err) != STATUS_OK ||
        instance_create(&duel.redis.server, &contestants->redis, NULL, &err) != STATUS_OK)
        duel_fail(&duel, &duel.redis, "%s", err.message);
    else
        play_steps(&duel);
    if (transcript != NULL && duel.verdict == VERDICT_DIFFERED &&
        instance_stop(&duel.kvd.server, SIGTERM) != 0)
        show_log(&duel.kvd.server);
    side_free(&duel.kvd);
    side_free(&duel.redis);
    struct outcome outcome = {.verdict = duel.verdict, .failed_step = duel.current};
    memcpy(outcome.summary, duel.summary, sizeof outcome.summary);
    return outcome;
}
