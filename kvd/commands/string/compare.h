#ifndef KVD_COMMANDS_STRING_COMPARE_H
#define KVD_COMMANDS_STRING_COMPARE_H

#include "kvd/commands/string/options.h"

/* Whether the string meets the one of OPTIONS_COMPARE that was given. An absent key equals
 * nothing. Returns what a handler should, if that is not STATUS_OK. */
MUST_CHECK enum status comparison_holds(struct call *call, const struct entry *entry,
                                        const struct string_options *options, bool *holds);

#endif
