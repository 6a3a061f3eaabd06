/* The sections about clients and their commands. */
#include <inttypes.h>

#include "kvd/blocking/blocking.h"
#include "kvd/commands/server/info/field.h"
#include "kvd/commands/server/info/sections.h"
#include "kvd/config/config.h"
#include "kvd/process/lifecycle.h"
#include "kvd/pubsub/pubsub.h"
#include "kvd/snapshot/saver.h"
#include "kvd/tracking/tracking.h"
#include "kvd/transaction/transaction.h"
#include "kvd/util/dict.h"

void info_clients(struct buffer *out, const struct services *services)
{
    size_t connected = 0, subscribers = 0, paused = 0, largest_input = 0, largest_output = 0;
    LIST_FOR_EACH (at, &services->clients->all) {
        const struct client *client = client_in_list(at);
        connected += !client->closing && client->role != CLIENT_REPLICA;
        subscribers += client->subscription_count > 0;
        paused += client->wait == WAIT_PAUSE;
        largest_input = MAX_OF(largest_input, client->input.capacity);
        largest_output = MAX_OF(largest_output, client->reply.out.capacity);
    }
    struct blocking_counts blocked = blocking_count(services->blocking);
    info_count(out, "connected_clients", connected);
    info_count(out, "cluster_connections", 0);
    info_count(out, "maxclients", (uint64_t)services->lifecycle->max_clients);
    info_count(out, "client_recent_max_input_buffer", largest_input);
    info_count(out, "client_recent_max_output_buffer", largest_output);
    info_count(out, "blocked_clients", blocked.clients + paused);
    info_count(out, "tracking_clients", tracking_count(services->tracking).clients);
    info_count(out, "pubsub_clients", subscribers);
    info_count(out, "watching_clients", watches_count_clients(services->watches));
    info_count(out, "clients_in_timeout_table", blocked.clients_with_timeout);
    info_count(out, "total_watched_keys", watches_count_keys(services->watches));
    info_count(out, "total_blocking_keys", blocked.keys);
}

void info_stats(struct buffer *out, const struct services *services)
{
    const struct stats *stats = services->stats;
    const struct keyspace_stats *keys = &services->keyspace->stats;
    struct tracking_counts tracked = tracking_count(services->tracking);
    struct rates rates = stats_rates(stats);
    info_count(out, "total_connections_received", stats->connections);
    info_count(out, "total_commands_processed", stats->commands);
    info_count(out, "instantaneous_ops_per_sec", (uint64_t)rates.commands);
    info_count(out, "total_net_input_bytes", stats->bytes_in);
    info_count(out, "total_net_output_bytes", stats->bytes_out);
    info_decimal(out, "instantaneous_input_kbps", rates.bytes_in / KIB);
    info_decimal(out, "instantaneous_output_kbps", rates.bytes_out / KIB);
    info_count(out, "rejected_connections", stats->rejected_connections);
    info_count(out, "sync_full", stats->full_syncs);
    info_count(out, "sync_partial_ok", stats->partial_syncs);
    info_count(out, "sync_partial_err", stats->refused_partial_syncs);
    info_count(out, "expired_subkeys", keys->expired_fields);
    info_count(out, "expired_keys", keys->expired_keys);
    info_count(out, "evicted_keys", keys->evicted_keys);
    info_count(out, "evicted_clients", stats->evicted_clients);
    info_count(out, "evicted_scripts", stats->evicted_scripts);
    info_count(out, "keyspace_hits", keys->hits);
    info_count(out, "keyspace_misses", keys->misses);
    info_count(out, "pubsub_channels", pubsub_topic_count(services->pubsub, TOPIC_CHANNEL));
    info_count(out, "pubsub_patterns", pubsub_topic_count(services->pubsub, TOPIC_PATTERN));
    info_count(out, "pubsubshard_channels", pubsub_topic_count(services->pubsub, TOPIC_SHARD));
    saver_write_fork_info(services->saver, out);
    info_count(out, "tracking_total_keys", tracked.keys);
    info_count(out, "tracking_total_items", tracked.items);
    info_count(out, "tracking_total_prefixes", tracked.prefixes);
    info_count(out, "total_error_replies", stats->error_replies);
    info_count(out, "total_reads_processed", stats->reads);
    info_count(out, "total_writes_processed", stats->writes);
    info_count(out, "client_query_buffer_limit_disconnections", stats->input_limit_disconnections);
    info_count(out, "client_output_buffer_limit_disconnections",
               stats->output_limit_disconnections);
    info_count(out, "eventloop_cycles", stats->turns);
    info_count(out, "instantaneous_eventloop_cycles_per_sec", (uint64_t)rates.turns);
    info_count(out, "acl_access_denied_auth", stats->denials.passwords);
    info_count(out, "acl_access_denied_cmd", stats->denials.commands);
    info_count(out, "acl_access_denied_key", stats->denials.keys);
    info_count(out, "acl_access_denied_channel", stats->denials.channels);
    info_count(out, "acl_access_denied_tls_cert", stats->denials.certificates);
}

void info_commandstats(struct buffer *out, const struct services *services)
{
    for (size_t id = 0; id < command_table_count(services->commands); id++) {
        const struct table_entry *entry = command_table_at(services->commands, id);
        const struct command_stats *stats = &entry->stats;
        if (stats->calls == 0 && stats->rejected == 0 && stats->failed == 0)
            continue;
        buffer_printf(out,
                      "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64
                      ",usec_per_call=%.2f,rejected_calls=%" PRIu64 ",failed_calls=%" PRIu64 "\r\n",
                      entry->command->name, stats->calls, stats->total_ns / 1000,
                      ratio_of(stats->total_ns, stats->calls) / 1000, stats->rejected,
                      stats->failed);
    }
}

void info_errorstats(struct buffer *out, const struct services *services)
{
    if (services->stats->errors == NULL)
        return;
    for (struct dict_iterator it = dict_iterate(services->stats->errors); dict_next(&it);) {
        buffer_append(out, SLICE("errorstat_"));
        info_append_safely(out, it.key, "#:");
        buffer_printf(out, ":count=%" PRIu64 "\r\n", *(const uint64_t *)it.value);
    }
}

void info_latencystats(struct buffer *out, const struct services *services)
{
    const struct settings *settings = config_settings(services->config);
    const struct percentiles *wanted = &settings->latency_tracking_info_percentiles;
    if (!settings->latency_tracking || wanted->count == 0)
        return;
    for (size_t id = 0; id < command_table_count(services->commands); id++) {
        const struct table_entry *entry = command_table_at(services->commands, id);
        if (entry->stats.histogram == NULL)
            continue;
        buffer_printf(out, "latency_percentiles_usec_%s:", entry->command->name);
        for (size_t i = 0; i < wanted->count; i++)
            buffer_printf(out, "%sp%.10g=%.3f", i > 0 ? "," : "", wanted->items[i],
                          (double)command_stats_percentile(&entry->stats, wanted->items[i]) / 1000);
        buffer_append(out, SLICE("\r\n"));
    }
}
