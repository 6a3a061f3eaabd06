#include "kvd/process/notes.h"

#include "kvd/config/config.h"
#include "kvd/util/log.h"

static void log_note(void *log, const char *name, const char *reason)
{
    log_notice(log, "The setting %s has no meaning in kvd: %s", name, reason);
}

void log_config_notes(struct log *log, struct config *config)
{
    config_take_notes(config, log_note, log);
}
