/* What must hold between the segments of a version, each of which is sound in itself. */
#ifndef STORAGE_AUDIT_VIEW_CHECK_H
#define STORAGE_AUDIT_VIEW_CHECK_H

#include "storage/audit.h"
#include "storage/version/view.h"

/* Adds the counts to `report`, and the first fault of each table. */
void view_check(const struct view *view, struct audit_report *report);

#endif
