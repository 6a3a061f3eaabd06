#include "kvd/replication/spool.h"

#include "kvd/snapshot/file_stream.h"

#define PIECE_SIZE (256 * KIB)

enum {
    RECEIVES_PER_TURN = 4
};

struct spool {
    const struct replication_site *site;
    struct file_stream stream; /* has no file until something has come */
    uint64_t given;
    bool has_stopped;
    struct buffer rest; /* what came after the file's bytes, and could not be written */
};

struct spool *spool_create(const struct replication_site *site)
{
    struct spool *spool = xmalloc(sizeof *spool);
    *spool = (struct spool){.site = site, .stream.folder = site->store_path};
    return spool;
}

void spool_destroy(struct spool *spool)
{
    if (spool == NULL)
        return;
    file_close(spool->stream.file);
    buffer_free(&spool->rest);
    free(spool);
}

static enum status take_input(struct spool *spool, struct channel *channel, struct error *err)
{
    struct slice bytes = channel_input(channel);
    if (bytes.size == 0)
        return STATUS_OK;
    channel->taken += bytes.size;
    enum status st = STATUS_OK;
    if (spool->stream.file == NULL)
        st = file_create_nameless(spool->site->fs, spool->stream.folder, &spool->stream.file, err);
    if (st == STATUS_OK)
        st = file_stream_write(&spool->stream, bytes, err);
    if (st != STATUS_OK)
        buffer_append(&spool->rest, bytes);
    return st;
}

void spool_fill(struct spool *spool, struct channel *channel)
{
    if (spool->has_stopped)
        return;
    struct error err;
    enum status st = take_input(spool, channel, &err);
    for (int i = 0; i < RECEIVES_PER_TURN && st == STATUS_OK; i++) {
        st = channel_receive(channel, &err);
        if (st == STATUS_OK)
            st = take_input(spool, channel, &err);
    }
    spool->has_stopped = st != STATUS_OK && st != STATUS_WAIT;
    if (spool->has_stopped)
        channel_ignore_input(channel);
}

enum status spool_drain(struct spool *spool, struct client *client, struct error *err)
{
    client->input_held = true;
    if (client->wait != WAIT_NONE || link_is_linked(&client->queue_link))
        return STATUS_WAIT;
    client_wake(client);
    size_t size = (size_t)MIN_OF(spool->stream.offset - spool->given, PIECE_SIZE);
    if (size == 0) {
        buffer_append(&client->input, buffer_slice(&spool->rest));
        client->input_held = false;
        return STATUS_OK;
    }
    enum status st = file_read(spool->stream.file, spool->given,
                               buffer_reserve(&client->input, size), size, READ_BLOCKING, err);
    if (st != STATUS_OK)
        return st;
    client->input.size += size;
    spool->given += size;
    return STATUS_WAIT;
}
