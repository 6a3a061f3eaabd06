#include "kvd/types/stream/pending.h"

#include "kvd/types/stream/items.h"

static enum status decode_pending(const struct tree *tree, struct tree_item item,
                                  struct stream_pending *pending)
{
    struct decoder value = {.rest = item.value};
    pending->id = id_of_key(item.key);
    pending->owner = decode_varint(&value);
    pending->delivered_at = (int64_t)decode_varint(&value);
    pending->delivery_count = (int64_t)decode_varint(&value);
    pending->owner_name = value.rest;
    return value.failed ? items_damaged(tree, "pending entry") : STATUS_OK;
}

static enum status find_pending(struct tree *tree, uint64_t group, struct stream_id id,
                                struct stream_pending *pending)
{
    struct stream_key key = key_with_id(key_of_pending(group), id);
    struct tree_item item;
    enum status st = tree_find(tree, key_slice(&key), &item, NULL);
    return st == STATUS_OK ? decode_pending(tree, item, pending) : st;
}

static enum status put_pending(struct stream *stream, const struct stream_pending *pending,
                               const struct stream_consumer *owner)
{
    struct buffer value = {0};
    encode_varint(&value, owner->number);
    encode_varint(&value, (uint64_t)pending->delivered_at);
    encode_varint(&value, (uint64_t)pending->delivery_count);
    buffer_append(&value, owner->name);

    struct stream_key key = key_with_id(key_of_pending(owner->group), pending->id);
    enum status st =
        tree_put(&stream->tree, (struct tree_item){key_slice(&key), buffer_slice(&value)}, NULL);
    buffer_free(&value);
    return st;
}

/* Removes an item that the invariant says is there. */
static enum status remove_known(struct stream *stream, struct stream_key prefix,
                                struct stream_id id)
{
    struct stream_key key = key_with_id(prefix, id);
    enum status st = tree_remove(&stream->tree, key_slice(&key));
    return st == STATUS_NOT_FOUND ? items_damaged(&stream->tree, "index of pending entries") : st;
}

enum status stream_pending_find(struct stream *stream, const struct stream_group *group,
                                struct stream_id id, struct stream_pending *pending)
{
    return find_pending(&stream->tree, group->number, id, pending);
}

enum status stream_pending_assign(struct stream *stream, const struct stream_pending *pending,
                                  const struct stream_consumer *consumer)
{
    enum status st = put_pending(stream, pending, consumer);
    if (st != STATUS_OK || pending->owner == consumer->number)
        return st;
    if (pending->owner != STREAM_NO_OWNER) {
        st = remove_known(stream, key_of_owned(consumer->group, pending->owner), pending->id);
        if (st != STATUS_OK)
            return st;
    }
    struct stream_key key =
        key_with_id(key_of_owned(consumer->group, consumer->number), pending->id);
    return tree_put(&stream->tree, (struct tree_item){key_slice(&key), SLICE("")}, NULL);
}

enum status stream_pending_add_unowned(struct stream *stream, const struct stream_group *group,
                                       const struct stream_pending *pending)
{
    struct stream_consumer nobody = {.group = group->number, .number = STREAM_NO_OWNER};
    return put_pending(stream, pending, &nobody);
}

enum status stream_pending_remove(struct stream *stream, const struct stream_group *group,
                                  struct stream_id id)
{
    struct stream_pending pending;
    enum status st = stream_pending_find(stream, group, id, &pending);
    if (st != STATUS_OK)
        return st;
    st = remove_known(stream, key_of_owned(group->number, pending.owner), id);
    if (st != STATUS_OK)
        return st;
    return remove_known(stream, key_of_pending(group->number), id);
}

enum status stream_consumer_delete(struct stream *stream, const struct stream_consumer *consumer,
                                   uint64_t *owned)
{
    struct stream_key index = key_of_owned(consumer->group, consumer->number);
    struct tree_cursor ids;
    enum status st = items_walk_prefix(stream, index, &ids);
    if (st != STATUS_OK)
        return st;
    *owned = ids.remaining;

    /* Pending entries sort after the index, so removing them leaves its ranks as they are. */
    for (uint64_t i = 0; i < *owned; i++) {
        struct tree_item item;
        st = tree_at(&stream->tree, ids.rank + i, &item);
        if (st != STATUS_OK)
            return st;
        st = remove_known(stream, key_of_pending(consumer->group), id_of_key(item.key));
        if (st != STATUS_OK)
            return st;
    }
    st = items_remove_prefix(stream, index);
    if (st != STATUS_OK)
        return st;
    return items_remove_named(stream, key_of_consumers(consumer->group), consumer->name);
}

enum status stream_is_referenced(struct stream *stream, const stream_group_vector *groups,
                                 struct stream_id id, bool *referenced)
{
    *referenced = true;
    for (size_t i = 0; i < groups->count; i++) {
        if (stream_id_before(groups->items[i].last_id, id))
            return STATUS_OK;
        struct stream_pending pending;
        enum status st = stream_pending_find(stream, &groups->items[i], id, &pending);
        if (st != STATUS_NOT_FOUND)
            return st;
    }
    *referenced = false;
    return STATUS_OK;
}

enum status stream_walk_pending(struct stream *stream, const struct stream_group *group,
                                struct stream_range range, struct tree_cursor *cursor)
{
    return items_walk_ids(stream, key_of_pending(group->number), range, cursor);
}

enum status stream_walk_owned(struct stream *stream, const struct stream_consumer *consumer,
                              struct stream_range range, struct tree_cursor *cursor)
{
    return items_walk_ids(stream, key_of_owned(consumer->group, consumer->number), range, cursor);
}

enum status stream_next_pending(struct tree_cursor *cursor, struct stream_pending *pending)
{
    struct tree_item item;
    enum status st = tree_next(cursor, &item);
    if (st != STATUS_OK)
        return st;
    struct decoder key = {.rest = slice_after(item.key, 1)};
    uint64_t group = decode_varint(&key);
    if (decode_u8(&key) == TAG_PENDING)
        return decode_pending(cursor->tree, item, pending);

    st = find_pending(cursor->tree, group, id_of_key(item.key), pending);
    return st == STATUS_NOT_FOUND ? items_damaged(cursor->tree, "index of pending entries") : st;
}

enum status stream_next_pending_id(struct tree_cursor *cursor, struct stream_id *id)
{
    struct tree_item item;
    enum status st = tree_next(cursor, &item);
    if (st == STATUS_OK)
        *id = id_of_key(item.key);
    return st;
}
