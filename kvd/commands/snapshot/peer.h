/* A connection to another server, used in line: each step waits, for up to the timeout. */
#ifndef KVD_COMMANDS_SNAPSHOT_PEER_H
#define KVD_COMMANDS_SNAPSHOT_PEER_H

#include "base/buffer.h"
#include "resp/reader.h"

enum peer_fault {
    PEER_SOUND,
    PEER_UNREACHABLE,
    PEER_WRITE_FAILED,
    PEER_READ_FAILED,
};

/* The first fault sticks, and later calls do nothing. */
struct peer {
    enum peer_fault fault;
    int socket;
    int timeout_ms;
    struct buffer out;
    struct buffer in;
    size_t taken; /* of `in` */
};

/* The peer must be closed even if this fails. */
void peer_connect(struct peer *peer, struct slice host, struct slice port, int64_t timeout_ms);
void peer_close(struct peer *peer);

/* The request may be held back until peer_receive(). */
void peer_send(struct peer *peer, const struct slice *argv, size_t argc);

/* Takes a reply, which must be a status or an error, and lasts until the next. False after
 * a fault. */
bool peer_receive(struct peer *peer, struct resp_element *reply);

#endif
