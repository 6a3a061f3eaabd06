/* Looks into a store's files from outside. Nothing here takes the store's lock or changes it. */
#ifndef STORAGE_AUDIT_H
#define STORAGE_AUDIT_H

#include "storage/fs/folder.h"

/* Verifies one segment, as far as that can be done without its store. */
MUST_CHECK enum status audit_segment(const struct folder *folder, uint64_t id, struct error *err);

#endif
