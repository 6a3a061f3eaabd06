/* Reading settings at start, from lines of a file or from flags. Private to kvd/config. */
#ifndef KVD_CONFIG_LOAD_H
#define KVD_CONFIG_LOAD_H

#include "kvd/config/state.h"

enum status config_load_file(struct config *config, const char *path, struct error *err);
enum status config_load_stdin(struct config *config, struct error *err);

/* `words` holds the name, without its dashes, and then the values. */
enum status config_load_flag(struct config *config, const struct slice *words, size_t count,
                             struct error *err);

/* What a restart would make of `text` as the contents of the live config's file. A bad line is
 * passed over, and marks its setting `had_bad_line`. The caller destroys the result. */
struct config *config_reload(const struct config *live, struct slice text);

#endif
