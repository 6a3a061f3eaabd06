/* A stream value to and from RDB. */
#ifndef KVD_SNAPSHOT_STREAM_VALUE_H
#define KVD_SNAPSHOT_STREAM_VALUE_H

#include "kvd/rdb/writer.h"
#include "kvd/types/stream/group.h"

/* Writes the value of `entry`, a stream, from rdb_begin_stream() on. A failure is the store's, and
 * its message is in keyspace_error(); after one, or STATUS_WAIT, abandon the writer. It stops early
 * if the writer fails. */
MUST_CHECK enum status stream_value_write(struct rdb_writer *writer, struct entry *entry);

/* Builds a stream from the reader's events: one function below for each stream_* callback of
 * struct rdb_visitor, then stream_builder_finish() at end_key. They check all that the reader
 * leaves to its visitor, and fill `err` on any failure, after which the caller deletes the entry.
 * The first event creates the key, so none returns STATUS_WAIT. */
struct stream_builder {
    struct stream stream;
    struct stream_group group;
    struct stream_consumer consumer;
    struct buffer consumer_name;
    uint64_t unowned; /* of the group's pending entries */
};

/* `entry` must be absent, and outlive the builder. Nothing else may change it meanwhile. */
void stream_builder_init(struct stream_builder *builder, struct entry *entry);

/* Always call it. Harmless on a builder that is zeroed, or already freed. */
void stream_builder_free(struct stream_builder *builder);

MUST_CHECK enum status stream_builder_entry(struct stream_builder *builder,
                                            const struct rdb_stream_entry *entry,
                                            struct error *err);
MUST_CHECK enum status stream_builder_meta(struct stream_builder *builder,
                                           const struct rdb_stream_meta *meta, struct error *err);
MUST_CHECK enum status stream_builder_group(struct stream_builder *builder,
                                            const struct rdb_stream_group *group,
                                            struct error *err);
MUST_CHECK enum status stream_builder_pending(struct stream_builder *builder,
                                              const struct rdb_stream_pending *pending,
                                              struct error *err);
MUST_CHECK enum status stream_builder_consumer(struct stream_builder *builder,
                                               const struct rdb_stream_consumer *consumer,
                                               struct error *err);
MUST_CHECK enum status stream_builder_owned_id(struct stream_builder *builder,
                                               struct rdb_stream_id id, struct error *err);

/* kvd has no XNACK, so the entry goes to the consumer with the empty name, to be claimed. */
MUST_CHECK enum status stream_builder_unowned_id(struct stream_builder *builder,
                                                 struct rdb_stream_id id, struct error *err);

MUST_CHECK enum status stream_builder_finish(struct stream_builder *builder, struct error *err);

#endif
