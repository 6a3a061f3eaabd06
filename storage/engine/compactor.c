#include "storage/engine/compactor.h"

#include "storage/engine/flusher.h"
#include "storage/mow/compact.h"

enum {
    RETRY_INTERVAL_MS = 5000
};

struct compactor {
    struct store *store;
    int64_t retry_at;
    bool running;

    /* What it last found nothing to do in. */
    enum eagerness settled_eagerness;
    uint64_t settled_version;

    /* Requests for a full compaction wait for a commit, then for a run that starts after it. */
    struct store_watch commit;
    struct link awaiting_commit;
    struct link awaiting_run;
    struct link in_run;

    bool overdue;
    uint64_t changed_when_overdue;
    uint64_t copied_when_overdue;
    _Atomic uint64_t bytes_copied;

    /* The job's while it runs. */
    struct job job;
    struct view *base;
    enum eagerness eagerness;
    uint64_t horizon; /* of the full compaction under way, or 0 */
    struct compaction_plan plan;
    struct compaction_step step;
    struct view *result;
    uint64_t bytes_written;
    enum status status;
    struct error error;
};

static struct compactor *compactor_of(struct job *job)
{
    return CONTAINER_OF(job, struct compactor, job);
}

static void move_watches(struct link *to, struct link *from)
{
    while (link_is_linked(from))
        link_append(to, link_pop(from));
}

/* ---- In the background ---- */

static enum status copy_planned_rows(struct compactor *compactor)
{
    struct store *store = compactor->store;
    if (compactor->plan.sources.count == 0)
        return STATUS_OK;
    return compaction_copy(&compactor->step, &compactor->plan, &store->supply, &store->closing,
                           &compactor->bytes_copied, &compactor->error);
}

static void plan_and_copy(struct job *job)
{
    struct compactor *compactor = compactor_of(job);
    compactor->step.base = compactor->base;
    compactor->status = copy_planned_rows(compactor);
    if (compactor->status == STATUS_OK && compactor->step.moved.count == 0) {
        if (compactor->horizon != 0)
            plan_full_compaction(compactor->base, compactor->horizon, &compactor->plan);
        else
            plan_compaction(compactor->base, compactor->store->supply.segment_size,
                            compactor->eagerness, &compactor->plan);
        compactor->status = copy_planned_rows(compactor);
    }
    compactor->bytes_written = 0;
    for (size_t i = 0; i < compactor->step.written.count; i++)
        compactor->bytes_written += compactor->step.written.items[i]->file_size;
    if (compactor->status != STATUS_OK)
        compaction_step_free(&compactor->step);
}

static void install(struct job *job)
{
    struct compactor *compactor = compactor_of(job);
    struct manifest *manifest = compactor->store->manifest;
    const struct view *latest = manifest_latest(manifest);
    struct version *draft = version_draft(latest->version);
    compactor->status =
        compaction_install(&compactor->step, &compactor->plan, latest, draft, &compactor->error);
    if (compactor->status == STATUS_OK)
        compactor->status = manifest_commit(manifest, draft, &compactor->error);
    else
        version_unref(draft);
    if (compactor->status == STATUS_OK)
        compactor->result = view_ref(manifest_latest(manifest));
    compaction_step_free(&compactor->step);
}

/* ---- On the command thread ---- */

static void end_step(struct job *job)
{
    struct compactor *compactor = compactor_of(job);
    struct store *store = compactor->store;
    compactor->running = false;
    store->counters.compaction_written += compactor->bytes_written;
    uint64_t base_number = compactor->base->version->facts.number;
    store_retire_view(store, compactor->base);

    if (compactor->result != NULL) {
        store->counters.compactions++;
        store_swap_view(store, compactor->result);
        return;
    }
    compactor->plan.sources.count = 0;
    if (compactor->status != STATUS_OK) {
        error_prefix(&compactor->error, "could not compact");
        store_report(store, &compactor->error);
        compactor->retry_at = store->now + RETRY_INTERVAL_MS;
    } else if (compactor->horizon == 0) {
        compactor->settled_version = base_number;
        compactor->settled_eagerness = compactor->eagerness;
    }
    compactor->horizon = 0;
    finish_watches(&compactor->in_run, compactor->status == STATUS_OK ? NULL : &compactor->error);
    compactor_maintain(store);
}

static void end_copy(struct job *job)
{
    struct compactor *compactor = compactor_of(job);
    if (compactor->step.moved.count == 0) {
        end_step(job);
        return;
    }
    *job = (struct job){.run = install, .done = end_step};
    workers_submit(compactor->store->workers, LANE_COMMIT, job);
}

static void note_backlog(struct compactor *compactor)
{
    const struct store *store = compactor->store;
    bool overdue = compaction_is_overdue(store->view, store->supply.segment_size);
    if (overdue && !compactor->overdue) {
        compactor->changed_when_overdue = flusher_bytes_changed(store);
        compactor->copied_when_overdue = atomic_load(&compactor->bytes_copied);
    }
    compactor->overdue = overdue;
}

static enum eagerness eagerness_of(const struct store *store)
{
    if (!store_has_room(store))
        return EAGER_FULL;
    if (store->space.used > store->space.limit - store->space.limit / 8)
        return EAGER_NEARLY_FULL;
    return flusher_is_idle(store) ? EAGER_IDLE : EAGER_BUSY;
}

static bool step_is_due(const struct compactor *compactor, enum eagerness eagerness)
{
    const struct store *store = compactor->store;
    if (compactor->horizon != 0)
        return true;
    bool settled = compactor->settled_version == store_version(store) &&
                   compactor->settled_eagerness >= eagerness;
    return !settled && store->now >= compactor->retry_at;
}

void compactor_maintain(struct store *store)
{
    struct compactor *compactor = store->compactor;
    if (compactor->running || atomic_load(&store->closing))
        return;
    if (compactor->horizon == 0 && link_is_linked(&compactor->awaiting_run)) {
        move_watches(&compactor->in_run, &compactor->awaiting_run);
        compactor->horizon = store->view->version->facts.next_segment_id;
        compactor->plan.sources.count = 0;
    }
    enum eagerness eagerness = eagerness_of(store);
    if (!step_is_due(compactor, eagerness))
        return;
    note_backlog(compactor);
    compactor->running = true;
    compactor->eagerness = eagerness;
    compactor->base = view_ref(store->view);
    compactor->result = NULL;
    compactor->job = (struct job){.run = plan_and_copy, .done = end_copy};
    workers_submit(store->workers, LANE_COMPACT, &compactor->job);
}

bool compactor_holds_back_writers(const struct store *store)
{
    struct compactor *compactor = store->compactor;
    if (LIKELY(!compactor->overdue || !compactor->running))
        return false;
    uint64_t copied = atomic_load_explicit(&compactor->bytes_copied, memory_order_relaxed) -
                      compactor->copied_when_overdue;
    uint64_t allowance = copied + flusher_batch_size(store) / 8;
    return flusher_bytes_changed(store) > compactor->changed_when_overdue + allowance;
}

bool compactor_is_running(const struct store *store)
{
    return store->compactor->running;
}

static void end_commit(struct store_watch *watch, const struct error *err)
{
    struct compactor *compactor = CONTAINER_OF(watch, struct compactor, commit);
    if (err != NULL) {
        finish_watches(&compactor->awaiting_commit, err);
        return;
    }
    move_watches(&compactor->awaiting_run, &compactor->awaiting_commit);
    compactor_maintain(compactor->store);
}

void store_compact_then(struct store *store, struct store_watch *watch)
{
    struct compactor *compactor = store->compactor;
    link_append(&compactor->awaiting_commit, &watch->link);
    link_remove(&compactor->commit.link);
    store_commit_then(store, &compactor->commit);
}

struct compactor *compactor_create(struct store *store)
{
    struct compactor *compactor = xcalloc(1, sizeof *compactor);
    compactor->store = store;
    compactor->settled_version = UINT64_MAX;
    compactor->commit.done = end_commit;
    link_init(&compactor->commit.link);
    link_init(&compactor->awaiting_commit);
    link_init(&compactor->awaiting_run);
    link_init(&compactor->in_run);
    return compactor;
}

void compactor_destroy(struct compactor *compactor)
{
    struct error err;
    error_format(&err, STATUS_IO, "the store was closed");
    link_remove(&compactor->commit.link);
    finish_watches(&compactor->awaiting_commit, &err);
    finish_watches(&compactor->awaiting_run, &err);
    finish_watches(&compactor->in_run, &err);
    VECTOR_FREE(&compactor->plan.sources);
    free(compactor);
}
