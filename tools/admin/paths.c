#include "tools/admin/paths.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>

bool path_exists(const char *path)
{
    struct stat facts;
    return lstat(path, &facts) == 0;
}

char *path_parent(const char *path)
{
    char *copy = xstrdup(path);
    char *parent = xstrdup(dirname(copy));
    free(copy);
    return parent;
}

static enum status sync_name(struct fs *fs, const char *path, struct error *err)
{
    struct folder parent = {.fs = fs, .path = path_parent(path)};
    enum status st = folder_sync(&parent, err);
    folder_close(&parent);
    return st;
}

enum status path_make_folders(struct fs *fs, const char *path, struct error *err)
{
    if (path_exists(path))
        return STATUS_OK;
    char *parent = path_parent(path);
    enum status st = strcmp(parent, path) != 0 ? path_make_folders(fs, parent, err) : STATUS_OK;
    free(parent);
    if (st != STATUS_OK)
        return st;
    int code = fs->make_folder(fs, path);
    if (code != 0 && code != EEXIST)
        return error_from_errno(err, code, "could not create the folder \"%s\"", path);
    return sync_name(fs, path, err);
}

enum status path_publish(struct fs *fs, const char *from, const char *to, struct error *err)
{
    int code = fs->rename(fs, from, to);
    if (code != 0)
        return error_from_errno(err, code, "could not rename \"%s\" to \"%s\"", from, to);
    return sync_name(fs, to, err);
}

static void keep_name(void *names, const char *name)
{
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
        VECTOR_PUSH((name_list *)names, xstrdup(name));
}

enum status folder_list_names(const struct folder *folder, name_list *names, struct error *err)
{
    int code = folder->fs->list_folder(folder->fs, folder->path, keep_name, names);
    if (code != 0)
        return error_from_errno(err, code, "could not look into \"%s\"", folder->path);
    return STATUS_OK;
}

void name_list_free(name_list *names)
{
    while (names->count > 0)
        free(names->items[--names->count]);
    VECTOR_FREE(names);
}

enum status folder_holds_store(const struct folder *folder, bool *found, struct error *err)
{
    number_list segments = {0};
    char *manifest = xasprintf("%s/" STORE_MANIFEST, folder->path);
    enum status st = folder_list(folder, SEGMENT_SUFFIX, &segments, err);
    *found = segments.count > 0 || path_exists(manifest);
    free(manifest);
    VECTOR_FREE(&segments);
    return st;
}
