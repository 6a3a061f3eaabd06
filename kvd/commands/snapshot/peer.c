#include "kvd/commands/snapshot/peer.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "resp/request.h"

#define BATCH_SIZE (64 * KIB)
#define LONGEST_REPLY (64 * KIB)

static bool wait_for(const struct peer *peer, short event)
{
    struct pollfd wanted = {.fd = peer->socket, .events = event};
    int ready;
    do {
        ready = poll(&wanted, 1, peer->timeout_ms);
    } while (ready < 0 && errno == EINTR);
    return ready > 0;
}

static bool has_connected(const struct peer *peer)
{
    int code = 0;
    socklen_t size = sizeof code;
    return wait_for(peer, POLLOUT) &&
           getsockopt(peer->socket, SOL_SOCKET, SO_ERROR, &code, &size) == 0 && code == 0;
}

static void try_address(struct peer *peer, const struct addrinfo *address)
{
    peer->socket = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (peer->socket < 0)
        return;
    if (connect(peer->socket, address->ai_addr, address->ai_addrlen) == 0 ||
        (errno == EINPROGRESS && has_connected(peer))) {
        int on = 1;
        (void)setsockopt(peer->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        return;
    }
    (void)close(peer->socket);
    peer->socket = -1;
}

void peer_connect(struct peer *peer, struct slice host, struct slice port, int64_t timeout_ms)
{
    *peer = (struct peer){.socket = -1, .timeout_ms = (int)MIN_OF(timeout_ms, INT_MAX)};
    char *host_name = xslicedup(host);
    char *port_name = xslicedup(port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *addresses;
    if (strlen(host_name) == host.size &&
        getaddrinfo(host_name, port_name, &hints, &addresses) == 0) {
        for (struct addrinfo *at = addresses; at != NULL && peer->socket < 0; at = at->ai_next)
            try_address(peer, at);
        freeaddrinfo(addresses);
    }
    peer->fault = peer->socket < 0 ? PEER_UNREACHABLE : PEER_SOUND;
    free(port_name);
    free(host_name);
}

void peer_close(struct peer *peer)
{
    if (peer->socket >= 0)
        (void)close(peer->socket);
    buffer_free(&peer->out);
    buffer_free(&peer->in);
}

static void flush(struct peer *peer)
{
    struct slice rest = buffer_slice(&peer->out);
    while (rest.size > 0 && peer->fault == PEER_SOUND) {
        ssize_t count = send(peer->socket, rest.data, rest.size, MSG_NOSIGNAL);
        if (count >= 0)
            rest = slice_after(rest, (size_t)count);
        else if (errno != EAGAIN || !wait_for(peer, POLLOUT))
            peer->fault = PEER_WRITE_FAILED;
    }
    peer->out.size = 0;
}

void peer_send(struct peer *peer, const struct slice *argv, size_t argc)
{
    request_write(&peer->out, argv, argc);
    if (peer->out.size >= BATCH_SIZE)
        flush(peer);
}

static bool read_more(struct peer *peer)
{
    if (peer->taken > 0)
        buffer_drop_front(&peer->in, peer->taken);
    peer->taken = 0;
    if (peer->in.size > LONGEST_REPLY || !wait_for(peer, POLLIN))
        return false;
    ssize_t count = recv(peer->socket, buffer_reserve(&peer->in, BATCH_SIZE), BATCH_SIZE, 0);
    if (count > 0)
        peer->in.size += (size_t)count;
    return count > 0;
}

bool peer_receive(struct peer *peer, struct resp_element *reply)
{
    flush(peer);
    while (peer->fault == PEER_SOUND) {
        struct slice rest = slice_after(buffer_slice(&peer->in), peer->taken);
        enum resp_outcome outcome = resp_read(&rest, reply);
        if (outcome == RESP_WHOLE && (reply->type == RESP_SIMPLE || reply->type == RESP_ERROR)) {
            peer->taken = peer->in.size - rest.size;
            return true;
        }
        if (outcome != RESP_PARTIAL || !read_more(peer))
            peer->fault = PEER_READ_FAILED;
    }
    return false;
}
