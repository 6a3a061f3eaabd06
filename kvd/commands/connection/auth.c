#include "kvd/commands/connection/auth.h"

#include "kvd/client/client.h"
#include "kvd/config/settings.h"

/* The time taken depends only on the size of `given`. `secret` is not empty. */
static bool is_secret(struct slice given, struct slice secret)
{
    volatile size_t difference = given.size ^ secret.size;
    for (size_t i = 0; i < given.size; i++)
        difference |= (uint8_t)(given.data[i] ^ secret.data[i % secret.size]);
    return difference == 0;
}

enum status authenticate(struct call *call, struct slice user, struct slice password)
{
    struct slice secret = call->settings->requirepass;
    bool matches = secret.size == 0 || is_secret(password, secret);
    if (!matches || !slice_equal(user, SLICE("default")))
        return call_fail(call, "WRONGPASS invalid username-password pair or user is disabled.");
    call->client->authenticated = true;
    return STATUS_OK;
}

COMMAND(cmd_auth, "auth", .arity = -2,
        .flags = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY |
                 CMD_SECRET,
        .acl = ACL_CONNECTION, .since = "1.0.0", .summary = "Log in")
{
    if (call->argc > 3)
        return call_fail_syntax(call);
    if (call->argc == 2 && call->settings->requirepass.size == 0)
        return call_fail(call, "ERR AUTH <password> called without any password configured for the "
                               "default user. Are you sure your configuration is correct?");
    struct slice user = call->argc == 3 ? call->argv[1] : SLICE("default");
    enum status st = authenticate(call, user, call->argv[call->argc - 1]);
    return st == STATUS_OK ? reply_ok(call->reply) : st;
}
