/* What a version keeps of the past: earlier versions, and names for some of them. Like the rest of
 * a version it is immutable once sealed, so versions share it until a draft changes it. */
#ifndef STORAGE_VERSION_HISTORY_H
#define STORAGE_VERSION_HISTORY_H

#include "storage/version/version.h"

#define NOT_SUPERSEDED INT64_MAX

struct past_version {
    struct version *version; /* from version_alone() */
    int64_t superseded_at;
    /* Its own number; or less, if a restore before the next one kept has undone earlier changes. */
    uint64_t ledger_from;
};

/* No commit has this number. It stands for the next. */
#define SNAPSHOT_PENDING 0

struct snapshot {
    struct buffer name;
    uint64_t version;
};

typedef VECTOR(struct snapshot) snapshot_list;

struct held_segment {
    struct segment *segment;
    size_t holders; /* among the past versions */
};

struct history {
    atomic_uint references;
    VECTOR(struct past_version) past; /* oldest first */
    snapshot_list snapshots;          /* likewise */
    VECTOR(struct held_segment) held; /* by id */
};

/* An empty one if the version has none. */
const struct history *history_of(const struct version *version);

/* The draft's, which it then shares with no other version. */
struct history *history_to_change(struct version *draft);

/* Both accept NULL. */
struct history *history_ref(struct history *history);
void history_unref(struct history *history);

/* Takes over `past.version`, which is newer than any other. */
void history_keep(struct history *history, struct past_version past);
void history_forget(struct history *history, size_t index);

/* The index of the first past version with at least this number; the count if there is none. */
size_t history_seek(const struct history *history, uint64_t number);

/* Each is NULL if there is none. */
struct past_version *history_find(const struct history *history, uint64_t number);
const struct held_segment *history_find_held(const struct history *history, uint64_t segment_id);
struct snapshot *snapshots_find(const snapshot_list *snapshots, struct slice name);

size_t history_count_names(const struct history *history, uint64_t number);

/* The index of the oldest past version that has no name; the count if there is none. */
size_t history_first_unnamed(const struct history *history);

void snapshots_add(snapshot_list *snapshots, struct slice name, uint64_t version);
void snapshots_remove(snapshot_list *snapshots, struct snapshot *snapshot);
void snapshots_free(snapshot_list *snapshots);

#endif
