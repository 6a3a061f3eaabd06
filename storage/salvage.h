/* Copies what can be trusted of a damaged store's last version into a new store.
 *
 * Invariant: a key of the new store has the value that it had in that version. If that value cannot
 *            be read whole, or something that cannot be read may have replaced it, the key is left
 *            out. History is not copied.
 * Use:       salvage_open(), salvage_copy_rows() and salvage_finish(), then salvage_close(). */
#ifndef STORAGE_SALVAGE_H
#define STORAGE_SALVAGE_H

#include "storage/audit.h"

struct salvage;

/* Reads the manifest and the log of a stopped store. Fails if no version can be made out. */
MUST_CHECK enum status salvage_open(const struct folder *from, struct salvage **out,
                                    struct error *err);
void salvage_close(struct salvage *salvage);

struct salvage_basis {
    uint64_t version;
    int64_t time;
    struct slice catalog;
    uint64_t log_bytes;
    size_t snapshots;

    /* Unless its status is STATUS_OK, the manifest or the log is damaged, and only what comes
     * before the damage counts. That is a state which the store once had, but not its last. */
    struct error rewind;
};

const struct salvage_basis *salvage_basis(const struct salvage *salvage);

/* What is gone from a table. */
struct table_loss {
    uint32_t table;
    uint64_t kept;
    uint64_t lost;
    bool has_lost_more; /* there were rows that cannot even be counted */
};

struct salvage_observer {
    void *context;
    struct audit_meter meter;
    void (*damaged)(void *context, const struct error *err); /* once for each such segment */
    /* After those, for each table that had rows; then for such of its lost keys as can be named. */
    void (*table_done)(void *context, const struct table_loss *loss);
    void (*key_lost)(void *context, struct slice key);
};

/* `to` is an empty folder, which must outlive the salvage. */
MUST_CHECK enum status salvage_copy_rows(struct salvage *salvage, const struct folder *to,
                                         const struct salvage_observer *observer,
                                         struct error *err);

/* Whether the table has lost any key, and whether it may have lost this one. */
bool salvage_has_losses(const struct salvage *salvage, uint32_t table);
bool salvage_may_have_lost(struct salvage *salvage, uint32_t table, struct slice key);

/* Only the owner can tell what a frame of the log would do with keys missing. This appends to `out`
 * the frame to write in its place, or nothing. */
struct frame_rewriter {
    enum status (*rewrite)(void *context, struct slice frame, struct buffer *out,
                           struct error *err);
    void *context;
};

/* Writes the log and the manifest, and syncs everything. */
MUST_CHECK enum status salvage_finish(struct salvage *salvage, struct slice catalog,
                                      struct frame_rewriter rewriter, struct error *err);

#endif
