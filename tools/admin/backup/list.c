/* kvd-admin list */
#include <inttypes.h>

#include "tools/admin/backup/archive.h"
#include "tools/admin/request.h"

static bool is_first_of_its_store(const struct archive *archive, const struct backup *backup)
{
    const struct backup *first = archive->backups.items;
    while (!backups_are_of_one_store(first, backup))
        first++;
    return first == backup;
}

static void list_store(const struct archive *archive, const struct backup *first)
{
    print_line("Store %016" PRIx64 " in %.*s", first->store_id,
               SLICE_ARGS(buffer_slice(&first->origin)));
    print_line("  %6s  %-20s  %10s  %s", "backup", "made", "size", "holds");
    const struct backup *end = archive->backups.items + archive->backups.count;
    for (const struct backup *backup = first; backup < end; backup++) {
        if (!backups_are_of_one_store(first, backup))
            continue;
        struct buffer contents = {0};
        backup_describe(&contents, backup);
        print_line("  %6" PRIu64 "  %-20s  %10s  %s", backup->number,
                   time_phrase(backup->began_at).text, size_phrase(backup_size(backup)).text,
                   contents.data);
        buffer_free(&contents);
    }
}

static void list_archive(const struct archive *archive)
{
    for (size_t i = 0; i < archive->backups.count; i++) {
        if (is_first_of_its_store(archive, &archive->backups.items[i]))
            list_store(archive, &archive->backups.items[i]);
    }
    struct backup all = {.files = archive_needed_files(archive)};
    print_line("In all: %s in %s.", count_phrase(archive->backups.count, "backup").text,
               size_phrase(backup_size(&all)).text);
    backup_free(&all);
}

enum status admin_list(const struct admin_request *request, struct error *err)
{
    struct archive archive;
    enum status st = archive_open(&archive, request->fs, request->paths[0], ARCHIVE_READ, err);
    if (st == STATUS_OK) {
        list_archive(&archive);
        st = archive_require_readable(&archive, err);
    }
    archive_close(&archive);
    return st;
}
