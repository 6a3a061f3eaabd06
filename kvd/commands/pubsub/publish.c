#include "kvd/dispatch/call.h"
#include "kvd/dispatch/services.h"
#include "kvd/pubsub/pubsub.h"

#define PUBLISHES (CMD_PUBSUB | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_MAY_WRITE)

COMMAND(cmd_publish, "publish", .arity = 3, .flags = PUBLISHES, .since = "2.0.0",
        .summary = "Send a message to a channel's subscribers")
{
    size_t receivers = pubsub_publish(call->services->pubsub, call->argv[1], call->argv[2]);
    return reply_integer(call->reply, (int64_t)receivers);
}

COMMAND(cmd_spublish, "spublish", .arity = 3, .flags = PUBLISHES, .keys = {KEY_AT(1, KEY_NOT_KEY)},
        .since = "7.0.0", .summary = "Send a message to a shard channel's subscribers")
{
    size_t receivers =
        pubsub_publish_to_shard(call->services->pubsub, call->argv[1], call->argv[2]);
    return reply_integer(call->reply, (int64_t)receivers);
}
