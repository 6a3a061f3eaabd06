/* A closed store with something of everything in it, and what it must hold: rows that were
 * replaced, patched and deleted, rows that expire, values with pages, a second partition and a
 * snapshot. */
#ifndef TESTS_STORAGE_SPECIMEN_H
#define TESTS_STORAGE_SPECIMEN_H

#include "storage/audit.h"
#include "tests/storage/fixture.h"

enum {
    SPECIMEN_MOST_KEYS = 400
};

struct specimen {
    struct folder folder; /* borrows the fixture's path */
    uint32_t key_count;
    uint32_t generations[SPECIMEN_MOST_KEYS]; /* 0 for an absent key */
    uint32_t table;
};

/* Replaces whatever store the fixture had. */
void specimen_make(struct specimen *specimen, struct fixture *fixture, enum write_mode mode,
                   uint32_t key_count);

/* Whether the open store has the key. Fails the test if it does, with another value. */
bool specimen_check_key(const struct specimen *specimen, struct fixture *fixture, uint32_t number);

/* The paths of the files that end so. The caller frees each, and the list. */
typedef VECTOR(char *) path_list;
path_list specimen_files(const struct fixture *fixture, const char *suffix);
void path_list_free(path_list *paths);

#endif
