/* The state of a salvage, shared by salvage.c and salvage_rows.c. */
#ifndef STORAGE_AUDIT_SALVAGING_H
#define STORAGE_AUDIT_SALVAGING_H

#include "storage/audit/sifter.h"
#include "storage/read/finder.h"
#include "storage/salvage.h"

struct salvaged_table {
    uint32_t id;
    uint64_t kept;
    struct losses losses;
};

struct salvage {
    const struct folder *from;
    struct listing listing; /* only its last version, with all that is dead in it */
    struct salvage_basis basis;

    const struct folder *to;
    struct deletes *deletes;
    struct manifest *manifest;
    struct version *draft;
    VECTOR(struct salvaged_table) tables;

    struct view *view; /* of the draft, once it has its rows */
    struct finder finder;
};

/* Gives the draft its segments, and fills `tables`. */
MUST_CHECK enum status salvage_fill_draft(struct salvage *salvage,
                                          const struct salvage_observer *observer,
                                          struct error *err);

#endif
