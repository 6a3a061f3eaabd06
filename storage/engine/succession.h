/* Puts a successor's files in the place of a store's own. The folder itself stays, as it may be a
 * link or a mount point. The name of the successor's manifest says how far this has got:
 *
 *   successor/manifest   nothing has happened
 *   manifest.clearing    the commit point; the old segments and log are being removed
 *   manifest.moving      the successor's segments are being moved up
 *   manifest             done
 *
 * Invariant: a name is synced before anything is done on its word, and a step is synced before the
 *            next name is given. */
#ifndef STORAGE_ENGINE_SUCCESSION_H
#define STORAGE_ENGINE_SUCCESSION_H

#include "storage/fs/folder.h"

/* Before the manifest is read: finishes what store_replace() began, or else removes
 * any successor. */
MUST_CHECK enum status succession_settle(const struct folder *folder, struct error *err);

#endif
