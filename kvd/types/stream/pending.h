/* A group's pending entries: those delivered and not yet acknowledged. The entry itself may have
 * been deleted since.
 *
 * Invariant: each has one owner, and is in the index of that consumer and of no other. */
#ifndef KVD_TYPES_STREAM_PENDING_H
#define KVD_TYPES_STREAM_PENDING_H

#include "kvd/types/stream/group.h"

enum {
    STREAM_NO_OWNER = 0
};

struct stream_pending {
    struct stream_id id;
    int64_t delivered_at; /* Unix ms */
    int64_t delivery_count;
    uint64_t owner; /* a consumer's number, or STREAM_NO_OWNER until the entry is first assigned */
    struct slice owner_name; /* borrowed from the stream */
};

/* STATUS_NOT_FOUND if the ID is not pending. */
MUST_CHECK enum status stream_pending_find(struct stream *stream, const struct stream_group *group,
                                           struct stream_id id, struct stream_pending *pending);

/* Stores `pending` as the consumer's, taking it from the owner that it names. */
MUST_CHECK enum status stream_pending_assign(struct stream *stream,
                                             const struct stream_pending *pending,
                                             const struct stream_consumer *consumer);

/* For loading, where owners come later: stores it against the invariant, until it is assigned. */
MUST_CHECK enum status stream_pending_add_unowned(struct stream *stream,
                                                  const struct stream_group *group,
                                                  const struct stream_pending *pending);

/* As XACK. STATUS_NOT_FOUND if the ID is not pending. */
MUST_CHECK enum status stream_pending_remove(struct stream *stream,
                                             const struct stream_group *group, struct stream_id id);

/* Deletes the consumer and all that it owns, and says how many entries that was. */
MUST_CHECK enum status stream_consumer_delete(struct stream *stream,
                                              const struct stream_consumer *consumer,
                                              uint64_t *owned);

/* Whether any of the groups has yet to deliver the ID, or has it pending. */
MUST_CHECK enum status stream_is_referenced(struct stream *stream,
                                            const stream_group_vector *groups, struct stream_id id,
                                            bool *referenced);

/* These cover the pending entries in a range, by rising ID: a group's, or one consumer's. */
MUST_CHECK enum status stream_walk_pending(struct stream *stream, const struct stream_group *group,
                                           struct stream_range range, struct tree_cursor *cursor);
MUST_CHECK enum status stream_walk_owned(struct stream *stream,
                                         const struct stream_consumer *consumer,
                                         struct stream_range range, struct tree_cursor *cursor);
MUST_CHECK enum status stream_next_pending(struct tree_cursor *cursor,
                                           struct stream_pending *pending);

/* Faster, where the ID is enough. */
MUST_CHECK enum status stream_next_pending_id(struct tree_cursor *cursor, struct stream_id *id);

#endif
