/* Streams. format.h lays out a node. */
#include "kvd/rdb/writer_state.h"

enum {
    /* Redis's own default, and a size at which its changes to a node are still cheap. */
    MAX_NODE_ENTRIES = 100,
    NODE_TARGET_SIZE = 64 * 1024,

    MAX_ITEM_OVERHEAD = 10,
};

static bool has_active_times(const struct rdb_writer *writer)
{
    return writer->version > RDB_VERSION_PORTABLE;
}

static void write_id(struct rdb_output *out, struct rdb_stream_id id)
{
    output_length(out, id.ms);
    output_length(out, id.seq);
}

static void write_raw_id(struct rdb_output *out, struct rdb_stream_id id)
{
    output_u64(out, __builtin_bswap64(id.ms));
    output_u64(out, __builtin_bswap64(id.seq));
}

/* Counts one part as written, and `more` as announced by it. */
static void settle_and_announce(struct rdb_writer *writer, uint64_t more)
{
    writer_settle(writer, 1);
    writer->parts_owed += more;
}

void rdb_begin_stream(struct rdb_writer *writer, uint64_t entry_count, uint64_t largest_entry)
{
    struct stream_writer *stream = &writer->stream;
    uint64_t fitting = NODE_TARGET_SIZE / MAX_OF(largest_entry, 1);
    stream->entries_per_node = MAX_OF(MIN_OF(fitting, MAX_NODE_ENTRIES), 1);
    stream->entries_left = entry_count;
    stream->length = 0;
    stream->first_id = stream->top_id = (struct rdb_stream_id){0};

    writer_begin_value(writer, has_active_times(writer) ? RDB_TAG_STREAM_3 : RDB_TAG_STREAM_2,
                       entry_count + 1);
    output_length(&writer->out,
                  (entry_count + stream->entries_per_node - 1) / stream->entries_per_node);
}

/* The first entry gives a node its ID and its shared fields. */
static void begin_node(struct stream_writer *stream, const struct rdb_stream_entry *first)
{
    struct listpack_builder *node = &stream->node;
    stream->node_id = first->id;
    stream->shared_fields.size = 0;

    listpack_begin(node);
    listpack_add_integer(node, (int64_t)MIN_OF(stream->entries_per_node, stream->entries_left));
    listpack_add_integer(node, 0);
    listpack_add_integer(node, (int64_t)first->pair_count);
    for (size_t i = 0; i < first->pair_count; i++) {
        listpack_add_text(node, first->items[2 * i]);
        encode_sized(&stream->shared_fields, first->items[2 * i]);
    }
    listpack_add_integer(node, 0);
}

static void end_node(struct rdb_writer *writer)
{
    output_length(&writer->out, RDB_STREAM_ID_SIZE);
    write_raw_id(&writer->out, writer->stream.node_id);
    output_string(&writer->out, listpack_finish(&writer->stream.node));
}

static bool has_shared_fields(const struct stream_writer *stream,
                              const struct rdb_stream_entry *entry)
{
    struct decoder fields = {.rest = buffer_slice(&stream->shared_fields)};
    for (size_t i = 0; i < entry->pair_count; i++) {
        if (!slice_equal(decode_sized(&fields), entry->items[2 * i]))
            return false;
    }
    return decoder_finished(&fields);
}

static void add_entry(struct stream_writer *stream, const struct rdb_stream_entry *entry)
{
    struct listpack_builder *node = &stream->node;
    size_t count_before = node->count;
    bool shared = has_shared_fields(stream, entry);

    listpack_add_integer(node, shared ? RDB_ENTRY_SHARED_FIELDS : 0);
    listpack_add_integer(node, (int64_t)(entry->id.ms - stream->node_id.ms));
    listpack_add_integer(node, (int64_t)(entry->id.seq - stream->node_id.seq));
    if (!shared)
        listpack_add_integer(node, (int64_t)entry->pair_count);
    for (size_t i = 0; i < entry->pair_count; i++) {
        if (!shared)
            listpack_add_text(node, entry->items[2 * i]);
        listpack_add_text(node, entry->items[2 * i + 1]);
    }
    listpack_add_integer(node, (int64_t)(node->count - count_before));
}

/* No less than what the entry adds to a node, the node's own header included. */
static uint64_t size_bound(const struct rdb_stream_entry *entry)
{
    uint64_t size = 16 * MAX_ITEM_OVERHEAD;
    for (size_t i = 0; i < 2 * entry->pair_count; i++)
        size += entry->items[i].size + MAX_ITEM_OVERHEAD;
    return size;
}

void rdb_write_stream_entry(struct rdb_writer *writer, const struct rdb_stream_entry *entry)
{
    struct stream_writer *stream = &writer->stream;
    bool opens_node = stream->length % stream->entries_per_node == 0;

    writer_settle(writer, 1);
    if (stream->entries_left == 0)
        output_fail(&writer->out, "a value is longer than was announced");
    if (rdb_stream_id_compare(entry->id, stream->top_id) <= 0)
        output_fail(&writer->out, "a stream's entries are out of order");
    if ((opens_node ? 0 : stream->node.bytes.size) + size_bound(entry) > RDB_MAX_HELD_SIZE)
        output_fail(&writer->out, "a stream's entries are too large for one node");
    if (rdb_writer_failed(writer))
        return;

    if (opens_node)
        begin_node(stream, entry);
    add_entry(stream, entry);
    if (stream->length++ == 0)
        stream->first_id = entry->id;
    stream->top_id = entry->id;
    if (--stream->entries_left == 0 || stream->length % stream->entries_per_node == 0)
        end_node(writer);
}

void rdb_write_stream_meta(struct rdb_writer *writer, const struct rdb_stream_meta *meta,
                           uint64_t group_count)
{
    struct rdb_output *out = &writer->out;
    settle_and_announce(writer, group_count);
    output_length(out, writer->stream.length);
    write_id(out, meta->last_id);
    write_id(out, writer->stream.first_id);
    write_id(out, meta->max_deleted_id);
    output_length(out, meta->entries_added);
    output_length(out, group_count);
}

void rdb_write_stream_group(struct rdb_writer *writer, const struct rdb_stream_group *group)
{
    struct rdb_output *out = &writer->out;
    settle_and_announce(writer, group->pending_count + 1); /* and the count of consumers */
    output_string(out, group->name);
    write_id(out, group->last_delivered_id);
    output_length(out, (uint64_t)group->entries_read);
    output_length(out, group->pending_count);
}

void rdb_write_stream_pending(struct rdb_writer *writer, const struct rdb_stream_pending *pending)
{
    writer_settle(writer, 1);
    write_raw_id(&writer->out, pending->id);
    output_u64(&writer->out, (uint64_t)pending->delivered_at);
    output_length(&writer->out, pending->delivery_count);
}

void rdb_write_stream_consumer_count(struct rdb_writer *writer, uint64_t count)
{
    settle_and_announce(writer, count);
    output_length(&writer->out, count);
}

void rdb_write_stream_consumer(struct rdb_writer *writer,
                               const struct rdb_stream_consumer *consumer)
{
    struct rdb_output *out = &writer->out;
    settle_and_announce(writer, consumer->pending_count);
    output_string(out, consumer->name);
    output_u64(out, (uint64_t)consumer->seen_at);
    if (has_active_times(writer))
        output_u64(out, (uint64_t)consumer->active_at);
    output_length(out, consumer->pending_count);
}

void rdb_write_stream_owned_id(struct rdb_writer *writer, struct rdb_stream_id id)
{
    writer_settle(writer, 1);
    write_raw_id(&writer->out, id);
}
