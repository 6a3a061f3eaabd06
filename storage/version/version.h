/* A version: the segments and delete bitmaps of every table at one instant.
 *
 * One is made by changing a draft, a copy of the version before. Once sealed it is immutable, and
 * any thread may read it. */
#ifndef STORAGE_VERSION_VERSION_H
#define STORAGE_VERSION_VERSION_H

#include "storage/format/siphash.h"
#include "storage/segment/segment.h"
#include "storage/version/deletes.h"

/* A segment as one version has it. */
struct member {
    uint64_t id;
    struct segment *segment; /* NULL in a draft that has dropped it */
    struct delete_layer *deletes;
    uint64_t rowset;
    uint32_t table;
    uint32_t dead_rows;
    uint32_t dead_expiring;
    uint64_t dead_bytes;
};

/* What a version says besides its segments. */
struct version_facts {
    uint64_t number;
    struct secret secret;
    bool logged; /* the log goes on from log_position */
    uint64_t log_position;
    uint64_t next_segment_id;
    uint64_t next_value_id;
    uint32_t next_table_id;
};

struct version {
    atomic_uint references;
    struct version_facts facts;
    /* It holds part of an unfinished command or import, and must never reach the manifest. */
    bool provisional;
    struct buffer catalog;
    VECTOR(struct member) members; /* by id, once sealed */
    size_t sorted_count;
    struct deletes *deletes;
};

/* A draft without segments. */
struct version *version_create(struct deletes *deletes, const struct version_facts *facts);

/* A draft like `base`, with the next number. */
struct version *version_draft(const struct version *base);

struct version *version_ref(struct version *version);
void version_unref(struct version *version);

/* NULL if the version lacks that segment. */
struct member *version_find(const struct version *version, uint64_t segment_id);

/* Takes a reference of its own. */
void version_add_segment(struct version *draft, uint32_t table, uint64_t rowset,
                         struct segment *segment);

/* Takes over `rows`, which must all be live. A segment with no live row left is dropped. */
void version_delete_rows(struct version *draft, uint64_t segment_id, struct bitmap *rows);

void version_drop_table(struct version *draft, uint32_t table);

void version_seal(struct version *draft);

#endif
