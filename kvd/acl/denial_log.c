#include "kvd/acl/denial_log.h"

enum {
    /* How far back a denial is matched. */
    RECENT_ENTRIES = 10,
    RECENT_MS = 60 * 1000,
};

void denial_log_init(struct denial_log *log)
{
    *log = (struct denial_log){0};
    link_init(&log->entries);
}

static bool same_event(const struct denial_event *a, const struct denial_event *b)
{
    return a->denial == b->denial && a->context == b->context &&
           slice_equal(a->object, b->object) && slice_equal(a->user, b->user);
}

static struct denial_entry *find_recent(struct denial_log *log, const struct denial_event *event,
                                        int64_t now)
{
    struct link *at = log->entries.prev;
    for (size_t i = 0; i < RECENT_ENTRIES && at != &log->entries; i++, at = at->prev) {
        struct denial_entry *entry = denial_entry_of(at);
        if (now - entry->updated_at <= RECENT_MS && same_event(&entry->event, event))
            return entry;
    }
    return NULL;
}

static struct denial_entry *create_entry(const struct denial_event *event, uint64_t id, int64_t now)
{
    struct denial_entry *entry = xcalloc(1, sizeof *entry + event->object.size + event->user.size);
    entry->event = *event;
    entry->event.object.data = entry->bytes;
    entry->event.user.data = entry->bytes + event->object.size;
    slice_copy(slice_copy(entry->bytes, event->object), event->user);
    entry->id = id;
    entry->created_at = now;
    return entry;
}

void denial_log_add(struct denial_log *log, const struct denial_event *event, struct slice client,
                    int64_t now, size_t limit)
{
    struct denial_entry *entry = find_recent(log, event, now);
    if (entry != NULL) {
        link_remove(&entry->link);
    } else {
        entry = create_entry(event, log->next_id++, now);
        log->count++;
    }
    link_append(&log->entries, &entry->link);
    entry->count++;
    entry->updated_at = now;
    entry->client.size = 0;
    buffer_append(&entry->client, client);
    denial_log_trim(log, limit);
}

void denial_log_trim(struct denial_log *log, size_t limit)
{
    for (; log->count > limit; log->count--) {
        struct denial_entry *entry = denial_entry_of(link_pop(&log->entries));
        buffer_free(&entry->client);
        free(entry);
    }
}
