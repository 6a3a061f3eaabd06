#include "tests/differential/duel.h"

#include <stdio.h>

#include "tests/differential/compare.h"
#include "tests/support/kvd.h"

void duel_fail(struct duel *duel, const struct side *side, const char *format, ...)
{
    if (!duel_goes_on(duel))
        return;
    struct buffer reason = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&reason, format, args);
    va_end(args);
    duel->verdict = side == &duel->kvd ? VERDICT_DIFFERED : VERDICT_BROKEN;
    (void)snprintf(duel->summary, sizeof duel->summary, "%s", reason.data);
    if (duel->verdict == VERDICT_BROKEN)
        (void)fprintf(stderr, "Redis or the tester failed: %s\n", reason.data);
    else if (duel->transcript != NULL)
        buffer_printf(duel->transcript, "# %s\n", reason.data);
    buffer_free(&reason);
}

void duel_note(struct duel *duel, const char *start, const struct words *words)
{
    if (duel->transcript == NULL || !duel_goes_on(duel))
        return;
    buffer_printf(duel->transcript, "%s", start);
    if (words != NULL)
        words_print(duel->transcript, words);
    buffer_printf(duel->transcript, "\n");
}

/* Past its first start, what Redis refuses is a snapshot. Redis 8.8 refuses its own if trimming
 * has left a stream node without live entries. */
static void blame_failed_start(struct duel *duel, struct side *side, const struct error *err)
{
    bool refused_snapshot = side->server.program.kind != PROGRAM_KVD && side->has_started;
    if (refused_snapshot && !duel->snapshot_is_kvds) {
        duel->verdict = VERDICT_VOID;
        return;
    }
    duel_fail(duel, refused_snapshot ? &duel->kvd : side, "%s", err->message);
    if (side == &duel->redis && (duel->transcript != NULL || !refused_snapshot))
        show_log(&side->server);
}

void duel_start(struct duel *duel, struct side *side, const char *more)
{
    if (!duel_goes_on(duel))
        return;
    struct words flags = {0};
    if (side->server.program.kind != PROGRAM_KVD)
        (void)words_add_line(&flags, SLICE("--appendonly no --save ''"));
    words_add_all(&flags, &duel->episode->flags);
    (void)words_add_line(&flags, slice_from_string(more));
    if (side == &duel->kvd)
        duel_note(duel, "! start ", &flags);
    struct error err;
    if (start_with_flags(&side->server, &flags, &err) != STATUS_OK)
        blame_failed_start(duel, side, &err);
    side->has_started = true;
    words_free(&flags);
}

void duel_connect(struct duel *duel)
{
    struct side *sides[] = {&duel->kvd, &duel->redis};
    for (size_t i = 0; i < COUNT_OF(sides) && duel_goes_on(duel); i++) {
        struct error err;
        connection_close(&sides[i]->client);
        if (connection_open(&sides[i]->client, sides[i]->server.port, &err) != STATUS_OK)
            duel_fail(duel, sides[i], "%s", err.message);
    }
    if (duel->episode->resp3) {
        struct words hello = command_of("HELLO 3", SLICE(""));
        duel_order(duel, &duel->kvd, &hello);
        duel_order(duel, &duel->redis, &hello);
        words_free(&hello);
    }
}

void duel_send(struct duel *duel, struct side *side, const struct words *command)
{
    if (duel_goes_on(duel))
        connection_queue(&side->client, command);
}

struct value duel_receive(struct duel *duel, struct side *side, const struct words *command)
{
    struct value reply = {0};
    if (!duel_goes_on(duel))
        return reply;
    enum receipt receipt = connection_receive(&side->client, REPLY_PATIENCE_MS, &reply);
    if (receipt != RECEIPT_REPLY) {
        duel_note(duel, "> ", command);
        duel_note(duel, "< *", NULL);
        struct buffer text = {0};
        receipt_print(&text, receipt, &reply);
        duel_fail(duel, side, "%s got %s", command->items[0].data, text.data);
        buffer_free(&text);
    }
    return reply;
}

struct value duel_call(struct duel *duel, struct side *side, const struct words *command)
{
    duel_send(duel, side, command);
    return duel_receive(duel, side, command);
}

void duel_order(struct duel *duel, struct side *side, const struct words *command)
{
    struct value reply = duel_call(duel, side, command);
    if (side == &duel->kvd) {
        duel_note(duel, "> ", command);
        duel_note(duel, "< *", NULL);
    }
    if (reply.type == VALUE_ERROR)
        duel_fail(duel, side, "%s got -%s", command->items[0].data, reply.text.data);
    value_free(&reply);
}

static void note_expectation(struct buffer *out, enum mode mode, bool agreed,
                             const struct value *expected)
{
    bool is_unordered = mode == MODE_UNORDERED || mode == MODE_UNORDERED_PAIRS;
    if (mode != MODE_EXACT && !is_unordered && expected->type != VALUE_ERROR) {
        if (agreed) {
            buffer_printf(out, "< *\n");
            return;
        }
        buffer_printf(out, "# Compared as ~%s, so loosen this reply:\n", mode_name(mode));
    }
    buffer_printf(out, "< ");
    if (is_unordered && value_is_aggregate(expected))
        buffer_printf(out, "%s ", mode_name(mode));
    value_print(out, expected);
    buffer_printf(out, "\n");
}

void duel_record(struct duel *duel, const struct words *command, enum mode mode, bool agreed,
                 const struct value *redis, const struct value *kvd)
{
    if (duel->transcript != NULL && duel_goes_on(duel)) {
        duel_note(duel, "> ", command);
        note_expectation(duel->transcript, mode, agreed, agreed ? kvd : redis);
    }
    if (agreed || !duel_goes_on(duel))
        return;
    struct buffer text = {0};
    value_print(&text, kvd);
    duel_fail(duel, &duel->kvd, "kvd answered %s", text.data);
    struct buffer asked = {0};
    struct buffer expected = {0};
    words_print(&asked, command);
    value_print(&expected, redis);
    (void)snprintf(duel->summary, sizeof duel->summary, "%.300s got %.300s, not %.300s", asked.data,
                   text.data, expected.data);
    buffer_free(&expected);
    buffer_free(&asked);
    buffer_free(&text);
}

void duel_judge(struct duel *duel, const struct words *command, enum mode mode)
{
    struct value redis = duel_receive(duel, &duel->redis, command);
    struct value kvd = duel_receive(duel, &duel->kvd, command);
    bool agreed = replies_agree(mode, duel_has_old_redis(duel), &redis, &kvd);
    duel_record(duel, command, mode, agreed, &redis, &kvd);
    value_free(&redis);
    value_free(&kvd);
}

void duel_exchange(struct duel *duel, const struct words *command, enum mode mode)
{
    duel_send(duel, &duel->redis, command);
    duel_send(duel, &duel->kvd, command);
    duel_judge(duel, command, mode);
}

struct words command_of(const char *model, struct slice argument)
{
    struct words command = {0};
    (void)words_add_line(&command, slice_from_string(model));
    for (size_t i = 0; i < command.count; i++) {
        if (slice_is(command.items[i], "?"))
            words_replace(&command, i, argument);
    }
    return command;
}
