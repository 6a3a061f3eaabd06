/* KVD.VERSIONS: the moments that can be read or restored. */
#include "kvd/commands/history/moment.h"
#include "kvd/keyspace/catalog.h"

/* Ids only grow, and nothing but a flush gives a database a new table. Frees the catalog. */
static uint32_t take_newest_table(struct catalog *catalog)
{
    uint32_t newest = 0;
    for (size_t i = 0; i < catalog->tables.count; i++)
        newest = MAX_OF(newest, catalog->tables.items[i]);
    catalog_free(catalog);
    return newest;
}

/* The index after the last version's stands for the present. */
static enum status find_newest_table(struct keyspace *keyspace, size_t index, uint32_t *newest)
{
    struct store *store = keyspace->store;
    struct catalog catalog;
    enum status st = STATUS_OK;
    if (index == store_version_count(store))
        catalog = catalog_of(keyspace);
    else
        st = catalog_decode(&catalog, store_version_at(store, index).catalog, store_error(store));
    *newest = take_newest_table(&catalog);
    return st;
}

static void reply_version(struct reply *reply, struct version_info version, bool before_flush)
{
    reply_map(reply, 3);
    reply_bulk_string(reply, "version");
    reply_integer(reply, (int64_t)version.number);
    reply_bulk_string(reply, "time");
    reply_integer(reply, version.time);
    reply_bulk_string(reply, "before-flush");
    reply_integer(reply, before_flush);
}

COMMAND(cmd_versions, "kvd.versions", .arity = 1, .flags = CMD_STALE,
        .acl = ACL_KEYSPACE | ACL_READ, .tips = "nondeterministic_output",
        .summary = "List the versions that are kept")
{
    const struct store *store = call->keyspace->store;
    size_t count = store_version_count(store);
    reply_array(call->reply, count);
    uint32_t next;
    enum status st = find_newest_table(call->keyspace, 0, &next);
    for (size_t i = 0; i < count && st == STATUS_OK; i++) {
        uint32_t newest = next;
        st = find_newest_table(call->keyspace, i + 1, &next);
        reply_version(call->reply, store_version_at(store, i), newest != 0 && next > newest);
    }
    return st;
}
