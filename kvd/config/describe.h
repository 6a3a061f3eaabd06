/* The table of settings as a reader needs it, for generating the manual. */
#ifndef KVD_CONFIG_DESCRIBE_H
#define KVD_CONFIG_DESCRIBE_H

#include "kvd/config/table.h"

/* Borrowed for the call. */
struct setting_description {
    const char *name;
    const char *alias; /* or NULL */
    enum setting_class class;
    const char *values;  /* such as "0 to 65535" */
    const char *initial; /* may be empty */
    const char *when;    /* "any time", "protected", "start" or "flag" */
    const char *about;   /* what it does, or why kvd does not honour it */
};

typedef void setting_description_fn(void *context, const struct setting_description *setting);

/* In the table's order, which keeps together the settings that share a reason. */
void settings_describe(setting_description_fn *visit, void *context);

#endif
