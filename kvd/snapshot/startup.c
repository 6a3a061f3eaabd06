#include "kvd/snapshot/startup.h"

#include <inttypes.h>

#include "base/clock.h"
#include "kvd/config/settings.h"
#include "kvd/snapshot/aof_import.h"
#include "kvd/snapshot/provenance.h"
#include "kvd/snapshot/saver.h"
#include "kvd/util/log.h"

/* ---- Temporary files ---- */

struct sweep {
    struct fs *fs;
    const char *folder;
};

static void remove_if_temporary(void *context, const char *name)
{
    const struct sweep *sweep = context;
    const char *suffix = strrchr(name, '.');
    if (suffix == NULL || strcmp(suffix, TEMP_SUFFIX) != 0)
        return;
    char *path = xasprintf("%s/%s", sweep->folder, name);
    (void)sweep->fs->remove(sweep->fs, path); /* if it stays, it only takes room */
    free(path);
}

/* ---- What the folder holds ---- */

struct findings {
    struct file *snapshot; /* or NULL */
    uint64_t snapshot_mark;
    struct aof_files aof;
};

static enum status look_around(struct findings *found, struct fs *fs,
                               const struct settings *settings, struct error *err)
{
    char *path = snapshot_path(settings);
    enum status st = file_open_if_present(fs, path, &found->snapshot, err);
    free(path);
    if (st == STATUS_OK && found->snapshot != NULL)
        st = mark_of_rdb(found->snapshot, &found->snapshot_mark, err);
    if (st != STATUS_OK)
        return st;
    st = aof_files_open(&found->aof, fs, settings, err);
    if (st != STATUS_OK)
        err->hint = "Repair Redis's append-only files, or move them away.";
    return st;
}

static void adopt(struct keyspace *keyspace, const struct findings *found)
{
    if (found->snapshot != NULL)
        provenance_settle(keyspace, place_of_path(found->snapshot->path), found->snapshot_mark);
    if (found->aof.files.count > 0)
        provenance_settle(keyspace, PLACE_OF_AOF, found->aof.mark);
}

static enum status count_keys(struct keyspace *keyspace, uint64_t *keys, struct error *err)
{
    *keys = 0;
    for (int i = 0; i < keyspace->db_count; i++) {
        struct table_count count;
        enum status st = table_count(keyspace->dbs[i].table, &count);
        if (st != STATUS_OK) {
            *err = *keyspace_error(keyspace);
            return st;
        }
        *keys += count.rows;
    }
    return STATUS_OK;
}

/* ---- Deciding ---- */

static enum status require_empty(struct keyspace *keyspace, const struct file *foreign,
                                 const char *hint, struct error *err)
{
    uint64_t keys;
    enum status st = count_keys(keyspace, &keys, err);
    if (st != STATUS_OK || (keys == 0 && keyspace->notes[NOTE_FUNCTIONS].size == 0))
        return st;
    error_format(err, STATUS_INVALID,
                 "the store has data, and \"%s\" is not the file that it last wrote or imported",
                 foreign->path);
    err->hint = hint;
    return STATUS_INVALID;
}

static enum status restore(struct import *import, struct fs *fs, const char *path,
                           struct error *err)
{
    struct file *file;
    enum status st = file_open_if_present(fs, path, &file, err);
    if (st == STATUS_OK && file == NULL)
        st = error_set(err, STATUS_INVALID, "cannot restore from \"%s\": there is no such file",
                       path);
    if (st == STATUS_OK)
        st = import_snapshot(import, file, err);
    file_close(file);
    return st;
}

/* STATUS_NOT_FOUND if there is nothing to import. */
static enum status import_what_is_new(struct import *import, struct fs *fs,
                                      const struct findings *found, struct error *err)
{
    struct keyspace *keyspace = import->keyspace;
    const struct settings *settings = keyspace->settings;
    if (settings->restore_from[0] != '\0')
        return restore(import, fs, settings->restore_from, err);

    bool new_aof = found->aof.files.count > 0 && !provenance_knows(keyspace, found->aof.mark);
    if (new_aof && (settings->appendonly || found->snapshot == NULL)) {
        enum status st = require_empty(
            keyspace, found->aof.files.items[found->aof.files.count - 1],
            "To keep the store's data, move Redis's append-only files away. To import them "
            "instead, move kvd-store away.",
            err);
        return st == STATUS_OK ? import_aof(import, &found->aof, err) : st;
    }
    if (new_aof)
        log_warning(import->log, "Passing over Redis's append-only files, as appendonly is no");
    if (found->snapshot == NULL)
        return STATUS_NOT_FOUND;
    if (provenance_knows(keyspace, found->snapshot_mark)) {
        log_notice(import->log,
                   "\"%s\" is this store's own and no newer than it, so it is not loaded. To go "
                   "back to it, use --restore-from.",
                   found->snapshot->path);
        return STATUS_NOT_FOUND;
    }
    enum status st = require_empty(keyspace, found->snapshot,
                                   "To keep the store's data, move the file away. To replace the "
                                   "data with the file's, start once with --restore-from FILE.",
                                   err);
    return st == STATUS_OK ? import_snapshot(import, found->snapshot, err) : st;
}

static enum status commit_import(struct import *import, int64_t started_at, struct error *err)
{
    uint64_t keys;
    enum status st = store_commit(import->keyspace->store, err);
    if (st == STATUS_OK)
        st = count_keys(import->keyspace, &keys, err);
    if (st == STATUS_OK)
        log_notice(import->log,
                   "Imported %" PRIu64 " keys in %.3f seconds (%" PRIu64
                   " more had expired; %" PRIu64 " commands were replayed)",
                   keys, (double)(clock_steady_ms() - started_at) / 1000, import->keys_expired,
                   import->command_count);
    return st;
}

enum status import_at_start(struct import *import, struct fs *fs, struct error *err)
{
    const struct settings *settings = import->keyspace->settings;
    int64_t started_at = clock_steady_ms();
    struct sweep sweep = {fs, settings->dir};
    (void)fs->list_folder(fs, settings->dir, remove_if_temporary, &sweep);

    struct findings found = {0};
    enum status st = look_around(&found, fs, settings, err);
    /* A crash may have left a rename unsynced, and the file that it replaced is forgotten below. */
    int code = st == STATUS_OK && found.snapshot != NULL ? fs->sync_folder(fs, settings->dir) : 0;
    if (code != 0)
        st = error_from_errno(err, code, "could not sync the folder \"%s\"", settings->dir);
    if (st == STATUS_OK)
        st = import_what_is_new(import, fs, &found, err);
    if (st == STATUS_OK || st == STATUS_NOT_FOUND)
        adopt(import->keyspace, &found);
    if (st == STATUS_OK)
        st = commit_import(import, started_at, err);
    file_close(found.snapshot);
    aof_files_close(&found.aof);
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}
