/* When a partition pays for an update. Stored in the manifest: never renumber. */
#ifndef STORAGE_FORMAT_WRITE_MODE_H
#define STORAGE_FORMAT_WRITE_MODE_H

enum write_mode {
    MODE_MOW,   /* Merge-on-Write: a flush marks the rows that it replaces */
    MODE_MOR,   /* Merge-on-Read: a flush appends a log, and looks nothing up */
    MODE_COW,   /* Copy-on-Write: a flush rewrites each file group that it touches */
    MODE_DELTA, /* as MODE_MOW, but a small change to a large row is written as a patch */
    MODE_COUNT,
};

static inline const char *write_mode_name(enum write_mode mode)
{
    static const char *const names[MODE_COUNT] = {"mow", "mor", "cow", "delta"};
    return names[mode];
}

#endif
