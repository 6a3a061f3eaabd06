#include "kvd/snapshot/stream_value.h"

#include "kvd/types/stream/pending.h"

static struct rdb_stream_id id_to_rdb(struct stream_id id)
{
    return (struct rdb_stream_id){id.ms, id.seq};
}

static struct stream_id id_from_rdb(struct rdb_stream_id id)
{
    return (struct stream_id){id.ms, id.seq};
}

/* ---- Writing ---- */

static bool has_more(const struct rdb_writer *writer, const struct tree_cursor *cursor)
{
    return cursor->remaining > 0 && !rdb_writer_failed(writer);
}

static enum status write_entries(struct rdb_writer *writer, struct stream *stream)
{
    VECTOR(struct slice) items = {0};
    struct tree_cursor cursor;
    enum status st = stream_walk(stream, STREAM_RANGE_ALL, UINT64_MAX, false, &cursor);
    while (st == STATUS_OK && has_more(writer, &cursor)) {
        struct stream_entry entry;
        st = stream_next(&cursor, &entry);
        if (st != STATUS_OK)
            break;
        items.count = 0;
        while (items.count < entry.item_count)
            VECTOR_PUSH(&items, decode_sized(&entry.items));
        rdb_write_stream_entry(
            writer, &(struct rdb_stream_entry){id_to_rdb(entry.id), items.items, items.count / 2});
    }
    VECTOR_FREE(&items);
    return st;
}

static enum status write_consumer(struct rdb_writer *writer, struct stream *stream,
                                  const struct stream_consumer *consumer)
{
    char *name = xslicedup(consumer->name); /* counting ends the loan */
    struct tree_cursor owned;
    enum status st = stream_walk_owned(stream, consumer, STREAM_RANGE_ALL, &owned);
    if (st == STATUS_OK) {
        struct rdb_stream_consumer written = {
            .name = slice_of(name, consumer->name.size),
            .seen_at = consumer->seen_at,
            .active_at =
                consumer->active_at == STREAM_NEVER_ACTIVE ? RDB_NONE : consumer->active_at,
            .pending_count = owned.remaining,
        };
        rdb_write_stream_consumer(writer, &written);
    }
    free(name);

    while (st == STATUS_OK && has_more(writer, &owned)) {
        struct stream_id id;
        st = stream_next_pending_id(&owned, &id);
        if (st == STATUS_OK)
            rdb_write_stream_owned_id(writer, id_to_rdb(id));
    }
    return st;
}

static enum status write_consumers(struct rdb_writer *writer, struct stream *stream,
                                   const struct stream_group *group)
{
    struct tree_cursor cursor;
    enum status st = stream_walk_consumers(stream, group, &cursor);
    if (st == STATUS_OK)
        rdb_write_stream_consumer_count(writer, cursor.remaining);
    while (st == STATUS_OK && has_more(writer, &cursor)) {
        struct stream_consumer consumer;
        st = stream_next_consumer(&cursor, &consumer);
        if (st == STATUS_OK)
            st = write_consumer(writer, stream, &consumer);
    }
    return st;
}

static enum status write_group(struct rdb_writer *writer, struct stream *stream,
                               const struct stream_group *group)
{
    struct tree_cursor cursor;
    enum status st = stream_walk_pending(stream, group, STREAM_RANGE_ALL, &cursor);
    if (st != STATUS_OK)
        return st;
    struct rdb_stream_group written = {
        .name = group->name,
        .last_delivered_id = id_to_rdb(group->last_id),
        .entries_read =
            group->entries_read == STREAM_READS_UNKNOWN ? RDB_NONE : group->entries_read,
        .pending_count = cursor.remaining,
    };
    rdb_write_stream_group(writer, &written);

    while (has_more(writer, &cursor)) {
        struct stream_pending pending;
        st = stream_next_pending(&cursor, &pending);
        if (st != STATUS_OK)
            return st;
        rdb_write_stream_pending(
            writer, &(struct rdb_stream_pending){id_to_rdb(pending.id), pending.delivered_at,
                                                 (uint64_t)pending.delivery_count});
    }
    return rdb_writer_failed(writer) ? STATUS_OK : write_consumers(writer, stream, group);
}

enum status stream_value_write(struct rdb_writer *writer, struct entry *entry)
{
    struct stream stream;
    stream_open(&stream, entry);
    const struct stream_header *header = &stream.header;
    rdb_begin_stream(writer, header->length, header->largest_entry);
    enum status st = write_entries(writer, &stream);
    if (st != STATUS_OK || rdb_writer_failed(writer))
        return st;

    stream_group_vector groups = {0};
    st = stream_groups_load(&stream, &groups);
    if (st == STATUS_OK) {
        struct rdb_stream_meta meta = {id_to_rdb(header->last_id),
                                       id_to_rdb(header->max_deleted_id), header->entries_added};
        rdb_write_stream_meta(writer, &meta, groups.count);
    }
    for (size_t i = 0; st == STATUS_OK && i < groups.count && !rdb_writer_failed(writer); i++)
        st = write_group(writer, &stream, &groups.items[i]);
    stream_groups_free(&groups);
    return st;
}

/* ---- Building ---- */

void stream_builder_init(struct stream_builder *builder, struct entry *entry)
{
    *builder = (struct stream_builder){0};
    stream_open(&builder->stream, entry);
}

void stream_builder_free(struct stream_builder *builder)
{
    buffer_free(&builder->consumer_name);
    builder->consumer_name = (struct buffer){0};
}

/* Passes on the outcome of a call on the stream, with the store's message if it failed. */
static enum status pass_on(const struct stream_builder *builder, enum status st, struct error *err)
{
    if (st != STATUS_OK)
        *err = *keyspace_error(builder->stream.tree.entry->db->keyspace);
    return st;
}

static enum status refuse(struct error *err, const char *fault)
{
    return error_set(err, STATUS_DAMAGED, "the stream has %s", fault);
}

enum status stream_builder_entry(struct stream_builder *builder,
                                 const struct rdb_stream_entry *entry, struct error *err)
{
    struct stream_id id = id_from_rdb(entry->id);
    if (!stream_id_before(builder->stream.header.last_id, id))
        return refuse(err, "an entry whose ID is 0-0 or out of order");
    if (entry->pair_count == 0)
        return refuse(err, "an entry without fields");

    uint64_t bytes = 0;
    for (size_t i = 0; i < 2 * entry->pair_count; i++)
        bytes += entry->items[i].size;
    if (bytes > STREAM_MAX_ENTRY_BYTES)
        return refuse(err, "an entry of over 1 GiB");
    return pass_on(builder,
                   stream_append(&builder->stream, id, entry->items, 2 * entry->pair_count), err);
}

enum status stream_builder_meta(struct stream_builder *builder, const struct rdb_stream_meta *meta,
                                struct error *err)
{
    struct stream_header *header = &builder->stream.header;
    if (stream_id_before(id_from_rdb(meta->last_id), header->last_id))
        return refuse(err, "an entry after its last ID");
    if (meta->entries_added < header->length)
        return refuse(err, "more entries than were ever added");
    header->last_id = id_from_rdb(meta->last_id);
    header->max_deleted_id = id_from_rdb(meta->max_deleted_id);
    header->entries_added = meta->entries_added;
    stream_save_header(&builder->stream);
    return STATUS_OK;
}

static enum status finish_group(const struct stream_builder *builder, struct error *err)
{
    return builder->unowned == 0 ? STATUS_OK : refuse(err, "a pending entry without a consumer");
}

enum status stream_builder_group(struct stream_builder *builder,
                                 const struct rdb_stream_group *group, struct error *err)
{
    if (group->name.size > ELEMENT_MAX_SIZE)
        return refuse(err, "a group's name of over " ELEMENT_MAX_TEXT);
    enum status st = finish_group(builder, err);
    if (st != STATUS_OK)
        return st;
    st = stream_group_find(&builder->stream, group->name, &builder->group);
    if (st == STATUS_OK)
        return refuse(err, "two consumer groups of one name");
    if (st != STATUS_NOT_FOUND)
        return pass_on(builder, st, err);

    builder->group = (struct stream_group){
        .name = group->name,
        .last_id = id_from_rdb(group->last_delivered_id),
        .entries_read = group->entries_read < 0 ? STREAM_READS_UNKNOWN : group->entries_read,
    };
    st = stream_group_create(&builder->stream, &builder->group);
    builder->group.name = SLICE(""); /* it was a loan, and its number is enough from here on */
    return pass_on(builder, st, err);
}

/* A time before 1970 would let the arithmetic of idle times overflow. */
static int64_t sane_time(int64_t time)
{
    return MAX_OF(time, 0);
}

enum status stream_builder_pending(struct stream_builder *builder,
                                   const struct rdb_stream_pending *pending, struct error *err)
{
    /* A repeated ID leaves `unowned` too high, so finish_group() refuses it. */
    builder->unowned++;
    struct stream_pending added = {
        .id = id_from_rdb(pending->id),
        .delivered_at = sane_time(pending->delivered_at),
        .delivery_count = (int64_t)MIN_OF(pending->delivery_count, INT64_MAX),
    };
    return pass_on(builder, stream_pending_add_unowned(&builder->stream, &builder->group, &added),
                   err);
}

enum status stream_builder_consumer(struct stream_builder *builder,
                                    const struct rdb_stream_consumer *consumer, struct error *err)
{
    if (consumer->name.size > ELEMENT_MAX_SIZE)
        return refuse(err, "a consumer's name of over " ELEMENT_MAX_TEXT);
    struct stream *stream = &builder->stream;
    builder->consumer_name.size = 0;
    buffer_append(&builder->consumer_name, consumer->name);
    struct slice name = buffer_slice(&builder->consumer_name);

    enum status st = stream_consumer_find(stream, &builder->group, name, &builder->consumer);
    if (st == STATUS_OK)
        return refuse(err, "two consumers of one name in a group");
    if (st == STATUS_NOT_FOUND)
        st = stream_consumer_create(stream, &builder->group, name, sane_time(consumer->seen_at),
                                    &builder->consumer);
    if (st == STATUS_OK && consumer->active_at != RDB_NONE) {
        builder->consumer.active_at = sane_time(consumer->active_at);
        st = stream_consumer_save(stream, &builder->consumer);
    }
    return pass_on(builder, st, err);
}

enum status stream_builder_owned_id(struct stream_builder *builder, struct rdb_stream_id id,
                                    struct error *err)
{
    struct stream_pending pending;
    enum status st =
        stream_pending_find(&builder->stream, &builder->group, id_from_rdb(id), &pending);
    if (st == STATUS_NOT_FOUND)
        return refuse(err, "a consumer that owns an entry which is not pending");
    if (st != STATUS_OK)
        return pass_on(builder, st, err);
    if (pending.owner != STREAM_NO_OWNER)
        return refuse(err, "a pending entry with two owners");
    builder->unowned--;
    return pass_on(builder, stream_pending_assign(&builder->stream, &pending, &builder->consumer),
                   err);
}

enum status stream_builder_unowned_id(struct stream_builder *builder, struct rdb_stream_id id,
                                      struct error *err)
{
    struct stream *stream = &builder->stream;
    enum status st = stream_consumer_find(stream, &builder->group, SLICE(""), &builder->consumer);
    if (st == STATUS_NOT_FOUND)
        st = stream_consumer_create(stream, &builder->group, SLICE(""),
                                    stream->tree.entry->db->keyspace->now, &builder->consumer);
    if (st != STATUS_OK)
        return pass_on(builder, st, err);
    return stream_builder_owned_id(builder, id, err);
}

enum status stream_builder_finish(struct stream_builder *builder, struct error *err)
{
    return finish_group(builder, err);
}
