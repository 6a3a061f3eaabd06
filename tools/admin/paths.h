/* Small operations on paths, with errors that name them. */
#ifndef TOOLS_ADMIN_PATHS_H
#define TOOLS_ADMIN_PATHS_H

#include "storage/fs/folder.h"

#define STORE_FOLDER "kvd-store"
#define STORE_MANIFEST "manifest"

bool path_exists(const char *path);

/* The caller frees the text. */
char *path_parent(const char *path);

/* Makes the folder and those above it, durably, if they are missing. */
MUST_CHECK enum status path_make_folders(struct fs *fs, const char *path, struct error *err);

/* Renames something that has been synced, and syncs the new name. */
MUST_CHECK enum status path_publish(struct fs *fs, const char *from, const char *to,
                                    struct error *err);

typedef VECTOR(char *) name_list;

/* Without "." and "..". */
MUST_CHECK enum status folder_list_names(const struct folder *folder, name_list *names,
                                         struct error *err);
void name_list_free(name_list *names);

/* Whether it has a manifest or a segment: a store that is damaged counts too. */
MUST_CHECK enum status folder_holds_store(const struct folder *folder, bool *found,
                                          struct error *err);

#endif
