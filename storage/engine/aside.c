/* Running a task on another thread, with a reader that shows a table as it is now. */
#include "storage/engine/editing.h"
#include "storage/index.h"

/* Copying this much takes the command thread a millisecond or two. */
#define MOST_COPIED (2 * MIB)
#define CACHE_FOR_PAGES MIB

enum {
    COPIES_PER_CACHE = 32
};

struct aside {
    struct table_task *task;
    struct store *store;
    uint32_t table;
    struct store_watch commit;
    struct job job;
    struct store *reader;
};

static void run_task(struct job *job)
{
    struct aside *aside = CONTAINER_OF(job, struct aside, job);
    aside->task->run(aside->task, aside->reader, table_open(aside->reader, aside->table));
}

static void finish(struct aside *aside, const struct error *err)
{
    aside->task->done(aside->task, err);
    free(aside);
}

static void end_task(struct job *job)
{
    struct aside *aside = CONTAINER_OF(job, struct aside, job);
    store_close(aside->reader);
    finish(aside, NULL);
}

/* Unlike store_open_reader() this takes constant time, as a task is short enough to share the view,
 * and with it the history that the view's version keeps. */
static void open_reader(struct aside *aside, size_t cache_limit)
{
    aside->reader = store_create(cache_limit);
    aside->reader->parent = store_root(aside->store);
    store_start_from(aside->reader, aside->store->view);
}

static void submit(struct aside *aside)
{
    aside->job = (struct job){.run = run_task, .done = end_task};
    workers_submit(store_root(aside->store)->workers, LANE_READ, &aside->job);
}

static void end_commit(struct store_watch *watch, const struct error *err)
{
    struct aside *aside = CONTAINER_OF(watch, struct aside, commit);
    if (err != NULL) {
        finish(aside, err);
        return;
    }
    open_reader(aside, CACHE_FOR_PAGES);
    submit(aside);
}

static bool take_room(void *context, const struct cached_row *row)
{
    size_t *room = context;
    *room -= MIN_OF(*room, cached_row_size(row));
    return *room > 0;
}

static bool copy_change(void *table, const struct cached_row *row)
{
    table_copy_change(table, row);
    return true;
}

void table_run_aside(struct table *table, struct table_task *task)
{
    struct store *store = table->store;
    struct aside *aside = xmalloc(sizeof *aside);
    *aside = (struct aside){task, store, table->id, .commit.done = end_commit};

    size_t most = MIN_OF(MOST_COPIED, store->cache.limit / COPIES_PER_CACHE);
    size_t room = most;
    table_visit_changes(table, take_room, &room);
    table_visit_changes(store->pages, take_room, &room);
    if (room == 0) {
        store_commit_then(store, &aside->commit);
        return;
    }
    open_reader(aside, most - room + CACHE_FOR_PAGES);
    table_visit_changes(table, copy_change, table_open(aside->reader, table->id));
    table_visit_changes(store->pages, copy_change, aside->reader->pages);
    submit(aside);
}
