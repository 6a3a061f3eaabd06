/* kvd-admin verify */
#include <inttypes.h>

#include "tools/admin/backup/archive.h"
#include "tools/admin/request.h"

/* Reads the files of `owner`, and gives those that fail, by hash. */
static backup_file_list find_bad_files(const struct archive *archive, const struct backup *owner)
{
    backup_file_list bad = {0};
    struct progress progress = progress_start("Verifying", backup_size(owner));
    for (size_t i = 0; i < owner->files.count; i++) {
        struct error err;
        const struct backup_file *file = &owner->files.items[i];
        if (archive_read_file(archive, file, (struct file_sink){.progress = &progress}, &err) !=
            STATUS_OK) {
            print_line("%s", err.message);
            VECTOR_PUSH(&bad, *file);
        }
    }
    VECTOR_SORT(&bad, compare_hashes);
    return bad;
}

static bool uses_any(const struct backup *backup, const backup_file_list *files)
{
    for (size_t i = 0; i < backup->files.count && files->count > 0; i++) {
        if (bsearch(&backup->files.items[i], files->items, files->count, sizeof *files->items,
                    compare_hashes) != NULL)
            return true;
    }
    return false;
}

/* `only` may be NULL, for all. */
static enum status verify_backups(const struct archive *archive, const struct backup *only,
                                  struct error *err)
{
    struct backup all = {.files = archive_needed_files(archive)};
    backup_file_list bad = find_bad_files(archive, only != NULL ? only : &all);
    for (size_t i = 0; i < archive->backups.count; i++) {
        const struct backup *backup = &archive->backups.items[i];
        if (only == NULL || backup == only)
            print_line("Backup %" PRIu64 " is %s.", backup->number,
                       uses_any(backup, &bad) ? "damaged" : "whole");
    }
    enum status st = STATUS_OK;
    if (bad.count > 0) {
        st = error_set(err, STATUS_DAMAGED, "\"%s\" is damaged in %s", archive->folder.path,
                       count_phrase(bad.count, "file").text);
        err->hint = "Remove the damaged files and back up again. Those that the store still has "
                    "are then copied anew, which mends the older backups too.";
    }
    VECTOR_FREE(&bad);
    backup_free(&all);
    return st;
}

enum status admin_verify(const struct admin_request *request, struct error *err)
{
    struct archive archive;
    const struct backup *only = NULL;
    enum status st = archive_open(&archive, request->fs, request->paths[0], ARCHIVE_READ, err);
    if (st == STATUS_OK && request->backup != 0)
        st = archive_find(&archive, request->backup, &only, err);
    if (st == STATUS_OK)
        st = verify_backups(&archive, only, err);
    if (st == STATUS_OK && only == NULL)
        st = archive_require_readable(&archive, err);
    if (st == STATUS_OK && archive.backups.count == 0)
        st = error_set(err, STATUS_INVALID, "there is no backup in \"%s\"", archive.folder.path);
    archive_close(&archive);
    return st;
}
