#include "kvd/journal/journal.h"

#include "base/decimal.h"
#include "kvd/journal/backlog.h"
#include "kvd/journal/own_frames.h"
#include "resp/request.h"
#include "storage/log_feed.h"

#define MULTI SLICE("*1\r\n$5\r\nMULTI\r\n")
#define EXEC SLICE("*1\r\n$4\r\nEXEC\r\n")

void journal_free(struct journal *journal)
{
    buffer_free(&journal->local_effects);
    VECTOR_FREE(&journal->anchors);
    VECTOR_FREE(&journal->readers);
}

/* ---- Offsets ---- */

uint64_t journal_offset_covering(const struct journal *journal, uint64_t position)
{
    const struct anchor *base = &journal->base;
    if (!journal->active || !journal->counting || position <= base->position)
        return base->offset;
    return base->offset + MIN_OF(position, store_log_end(journal->store)) - base->position;
}

uint64_t journal_offset_within(const struct journal *journal, uint64_t position)
{
    return position < journal->base.position ? 0 : journal_offset_covering(journal, position);
}

uint64_t journal_offset(const struct journal *journal)
{
    return journal_offset_covering(journal, UINT64_MAX);
}

struct journal_mark journal_mark(const struct journal *journal)
{
    return (struct journal_mark){journal->lineage.id, journal_offset(journal), journal->db};
}

/* The stream is at `offset` where the log now ends. */
static void rebase(struct journal *journal, uint64_t offset)
{
    journal->base = (struct anchor){store_log_end(journal->store), offset};
    journal->log_origin = store_log_origin(journal->store);
}

/* ---- The state, as a note or a frame holds it ---- */

static void encode_state(struct buffer *out, const struct journal *journal)
{
    buffer_append_byte(out, (char)journal->active);
    lineage_encode(out, &journal->lineage);
    encode_varint(out, journal_offset(journal));
    encode_varint(out, (uint64_t)journal->db + 1);
}

static void decode_state(struct decoder *in, struct journal *journal)
{
    journal->active = decode_u8(in) != 0;
    lineage_decode(in, &journal->lineage);
    journal->base.offset = decode_varint(in);
    uint64_t db = decode_varint(in);
    in->failed |= db > INT32_MAX;
    journal->db = in->failed ? -1 : (int)db - 1;
}

static enum status end_decoding(const struct decoder *in, struct error *err)
{
    return decoder_finished(in)
               ? STATUS_OK
               : error_set(err, STATUS_DAMAGED, "the stored replication state makes no sense");
}

/* ---- Recovery ---- */

enum status journal_attach(struct journal *journal, struct store *store, struct slice note,
                           struct error *err)
{
    journal->store = store;
    journal->active = journal->counting = journal->unrecorded = false;
    journal->lineage = (struct lineage){.id = replication_id_random()};
    journal->generation++;
    journal->db = -1;
    journal->local_effects.size = 0;
    journal->anchors.count = 0;
    if (journal->backlog_size == 0)
        journal->backlog_size = UINT64_MAX;
    rebase(journal, 0);
    if (note.size == 0)
        return STATUS_OK;
    struct decoder in = {.rest = note};
    decode_state(&in, journal);
    backlog_decode(&in, journal);
    return end_decoding(&in, err);
}

enum status journal_replay(struct journal *journal, struct slice *frame, bool *is_stream,
                           struct error *err)
{
    *is_stream = journal->active && !is_own_frame(*frame);
    if (*is_stream)
        journal->base.offset += frame->size;
    if (!is_own_frame(*frame))
        return STATUS_OK;
    bool is_state = frame->data[0] == FRAME_OF_STATE;
    *frame = slice_after(*frame, 1);
    if (!is_state)
        return STATUS_OK;

    struct decoder in = {.rest = *frame};
    decode_state(&in, journal);
    if (!journal->active)
        backlog_forget(journal);
    *frame = SLICE("");
    return end_decoding(&in, err);
}

void journal_peek_note(struct journal *journal, struct slice note)
{
    decode_state(&(struct decoder){.rest = note}, journal);
}

void journal_resume(struct journal *journal)
{
    rebase(journal, journal->base.offset);
    journal->counting = true;
}

/* ---- Commits ---- */

void journal_write_note(struct journal *journal, struct buffer *note)
{
    note->size = 0;
    if (journal->active && journal->log_origin != store_log_origin(journal->store)) {
        if (journal->counting)
            journal_start_over(journal);
        rebase(journal, journal_offset(journal));
        backlog_forget(journal);
    }
    if (!journal->active) {
        store_keep_log(journal->store, UINT64_MAX);
        return;
    }
    backlog_add_anchor(journal);
    encode_state(note, journal);
    backlog_encode(note, journal);
}

void journal_note_for(struct journal_mark mark, struct buffer *note)
{
    struct journal journal = {
        .active = true, .lineage.id = mark.id, .base.offset = mark.offset, .db = mark.db};
    note->size = 0;
    encode_state(note, &journal);
    backlog_encode(note, &journal);
}

/* ---- Frames of the server's own ---- */

/* False if the log failed. Either a commit has then taken its place, with all that the log was yet
 * to hear of, or the failure lasts and stops the server at the end of the turn. */
static bool write_log(struct store *store)
{
    struct error err;
    uint64_t origin = store_log_origin(store);
    return store_write_log(store, &err) == STATUS_OK && store_log_origin(store) == origin;
}

static void write_own_frame(struct journal *journal, enum own_frame kind, struct slice contents)
{
    if (!write_log(journal->store))
        return;
    uint64_t offset = journal_offset(journal);
    struct buffer *frame = store_log_frame(journal->store);
    buffer_append_byte(frame, (char)kind);
    buffer_append(frame, contents);
    rebase(journal, offset);
    (void)write_log(journal->store);
}

/* ---- The id ---- */

static void write_state(struct journal *journal)
{
    struct buffer state = {0};
    encode_state(&state, journal);
    journal->unrecorded = false;
    write_own_frame(journal, FRAME_OF_STATE, buffer_slice(&state));
    buffer_free(&state);
}

void journal_record(struct journal *journal)
{
    if (journal->unrecorded && journal->active)
        write_state(journal);
}

void journal_start_over(struct journal *journal)
{
    journal->lineage = (struct lineage){.id = replication_id_random()};
    journal->generation++;
    journal->unrecorded = true;
}

static void set_active(struct journal *journal, bool active)
{
    rebase(journal, journal_offset(journal));
    journal->active = active;
    journal->db = -1;
    backlog_forget(journal);
    journal_start_over(journal);
    write_state(journal);
}

void journal_activate(struct journal *journal)
{
    set_active(journal, true);
}

void journal_deactivate(struct journal *journal)
{
    set_active(journal, false);
}

void journal_branch(struct journal *journal, struct replication_id id)
{
    lineage_branch(&journal->lineage, id, journal_offset(journal));
    journal->generation++;
    if (!journal->follows)
        journal->db = -1;
    write_state(journal);
}

/* ---- The stream ---- */

void journal_append(struct journal *journal, struct slice commands, int db)
{
    struct buffer *frame = store_log_frame(journal->store);
    if (LIKELY(frame != NULL))
        buffer_append(frame, commands);
    journal->db = db;
}

static void select_db(struct buffer *out, int *selected, int db)
{
    if (*selected == db)
        return;
    char digits[DECIMAL_MAX_SIZE];
    struct slice select[] = {SLICE("SELECT"), decimal_from_int64(digits, db)};
    request_write(out, select, COUNT_OF(select));
    *selected = db;
}

struct buffer *journal_add_effect(struct journal *journal, int db)
{
    if (journal->follows) {
        if (journal->local_effects.size == 0)
            journal->local_db = -1;
        select_db(&journal->local_effects, &journal->local_db, db);
        return &journal->local_effects;
    }
    struct buffer *frame = store_log_frame(journal->store);
    if (UNLIKELY(frame == NULL))
        return NULL;
    select_db(frame, &journal->db, db);
    /* A command may commit before its change. What it had logged by then stands alone. */
    if (journal->effect_count == 0 || journal->unit_start < store_log_written(journal->store)) {
        journal->effect_count = 0;
        journal->unit_start = store_log_end(journal->store);
    }
    journal->effect_count++;
    return frame;
}

static void enclose_unit(struct journal *journal)
{
    struct buffer *frame = store_log_frame(journal->store);
    size_t size = store_log_end(journal->store) - journal->unit_start;
    char *start = buffer_extend(frame, MULTI.size) - size;
    memmove(start + MULTI.size, start, size);
    slice_copy(start, MULTI);
    buffer_append(frame, EXEC);
}

bool journal_end_unit(struct journal *journal)
{
    if (journal->effect_count > 1 && journal->unit_start >= store_log_written(journal->store))
        enclose_unit(journal);
    if (UNLIKELY(journal->local_effects.size > 0)) {
        write_own_frame(journal, FRAME_OF_LOCAL_EFFECTS, buffer_slice(&journal->local_effects));
        buffer_reset(&journal->local_effects, 64 * KIB);
    }
    return journal->effect_count > 0;
}
