#ifndef KVD_PROCESS_NOTES_H
#define KVD_PROCESS_NOTES_H

struct config;
struct log;

/* Tells the operator, once each, of settings that were set and have no meaning in kvd. */
void log_config_notes(struct log *log, struct config *config);

#endif
