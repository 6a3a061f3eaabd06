/* kvd on a real file system that is small: a tmpfs that only this program and its children see. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "tests/daemon/snapshot_support.h"
#include "tests/support/kvd.h"
#include "tools/launch/files.h"
#include "tools/launch/process.h"

enum {
    VOLUME_SIZE = 16 * 1024 * 1024,
    VALUE_SIZE = 4000,
    BURST = 16,
};

static const char *const modes[] = {"mow", "mor", "cow", "delta"};

/* ---- The volume ---- */

static bool map_to_root(const char *path, unsigned id)
{
    char *map = xasprintf("0 %u 1", id);
    struct error err;
    enum status status = whole_file_write(path, slice_from_string(map), &err);
    free(map);
    return status == STATUS_OK;
}

static bool enter_private_mounts(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    struct error err;
    bool entered =
        unshare(CLONE_NEWNS) == 0 ||
        (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
         whole_file_write("/proc/self/setgroups", SLICE("deny"), &err) == STATUS_OK &&
         map_to_root("/proc/self/uid_map", user) && map_to_root("/proc/self/gid_map", group));
    return entered && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static bool mount_volume(const char *folder)
{
    char options[32];
    (void)snprintf(options, sizeof options, "size=%d", VOLUME_SIZE);
    return mount("tmpfs", folder, "tmpfs", 0, options) == 0;
}

static bool may_mount(void)
{
    const char *folder = "/tmp";
    return enter_private_mounts() && mount_volume(folder) && umount(folder) == 0;
}

static int set_up(void **state)
{
    return fixture_set_up(state) == 0 && mount_volume(((struct fixture *)*state)->server.data_dir)
               ? 0
               : -1;
}

static int tear_down(void **state)
{
    struct instance *server = &((struct fixture *)*state)->server;
    int exit_status = instance_stop(server, SIGTERM);
    if (exit_status != 0)
        show_log(server);
    (void)umount(server->data_dir);
    return fixture_tear_down(state) | exit_status;
}

/* As another program would. */
static void take_all_space(const struct fixture *fixture)
{
    static const char zeros[4096];
    char *path = xasprintf("%s/theirs", fixture->server.data_dir);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    while (write(file, zeros, sizeof zeros) > 0)
        continue;
    assert_int_equal(errno, ENOSPC);
    (void)close(file);
    free(path);
}

/* ---- The data: keys from `first` up to `end` ---- */

struct keys {
    uint64_t first;
    uint64_t end;
};

static char *value_for(uint64_t number)
{
    struct random random = {number};
    char *value = xcalloc(VALUE_SIZE + 1, 1);
    for (size_t i = 0; i < VALUE_SIZE; i++)
        value[i] = (char)('@' + random_below(&random, 27));
    return value;
}

/* False if it is refused, which must be for want of disk. */
static bool add_key(struct connection *client, struct keys *keys)
{
    char *value = value_for(keys->end);
    struct value reply = {0};
    queue_line(client, "SET %" PRIu64 " %s", keys->end, value);
    assert_int_equal(connection_receive(client, REPLY_PATIENCE_MS, &reply), RECEIPT_REPLY);
    bool added = reply.type != VALUE_ERROR;
    if (!added && strstr(reply.text.data, "is nearly full") == NULL &&
        strstr(reply.text.data, strerror(ENOSPC)) == NULL)
        fail_msg("%s", reply.text.data);
    keys->end += added;
    value_free(&reply);
    free(value);
    return added;
}

static void add_until_refused(struct connection *client, struct keys *keys)
{
    while (add_key(client, keys))
        assert_in_range(keys->end - keys->first, 0, VOLUME_SIZE / VALUE_SIZE);
}

static void await_room(struct connection *client, struct keys *keys)
{
    int64_t deadline = clock_steady_ms() + 3 * (int64_t)REPLY_PATIENCE_MS;
    for (; !add_key(client, keys); pause_ms(10))
        assert_true(clock_steady_ms() < deadline);
}

static void delete_keys(struct connection *client, struct keys *keys, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        queue_line(client, "DEL %" PRIu64, keys->first++);
    for (uint64_t i = 0; i < count; i++)
        assert_reply(client, ":1");
}

static void check_keys(struct connection *client, struct keys keys)
{
    struct value reply = {0};
    for (uint64_t number = keys.first; number < keys.end; number++) {
        char *value = value_for(number);
        queue_line(client, "GET %" PRIu64, number);
        take_reply(client, &reply);
        assert_slice_equal(value_text(&reply), slice_from_string(value));
        free(value);
    }
    queue_line(client, "DBSIZE");
    take_reply(client, &reply);
    assert_int_equal(value_integer(&reply), keys.end - keys.first);
    value_free(&reply);
}

/* ---- The tests ---- */

static void start_afresh(struct fixture *fixture, const char *mode)
{
    if (fixture->server.pid != 0) {
        fixture_stop(fixture, SIGTERM);
        remove_from(&fixture->server, "kvd-store");
    }
    char *flags = xasprintf("--keyspace all db 0 prefix \"\" mode %s", mode);
    fixture_start(fixture, flags);
    free(flags);
}

static void check_after_a_kill(struct fixture *fixture, struct keys keys)
{
    fixture_stop(fixture, SIGKILL);
    fixture_start(fixture, "");
    check_keys(&fixture->client, keys);
}

static void its_own_data_fills_the_volume(void **state)
{
    struct fixture *fixture = *state;
    struct connection *client = &fixture->client;
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        struct keys keys = {0};
        start_afresh(fixture, modes[mode]);
        add_until_refused(client, &keys);
        assert_true(keys.end * VALUE_SIZE > VOLUME_SIZE / 2);
        assert_call(client, "SAVE", "contains \"No space left\"");
        check_after_a_kill(fixture, keys);

        delete_keys(client, &keys, keys.end / 4);
        await_room(client, &keys);
        add_until_refused(client, &keys);
        assert_call(client, "FLUSHDB", "+OK");
        keys.first = keys.end;
        await_room(client, &keys);
        check_after_a_kill(fixture, keys);
    }
}

static void others_take_all_of_it_at_once(void **state)
{
    struct fixture *fixture = *state;
    struct connection *client = &fixture->client;
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        struct keys keys = {0};
        start_afresh(fixture, modes[mode]);
        while (keys.end * VALUE_SIZE < VOLUME_SIZE / 4)
            assert_true(add_key(client, &keys));
        run_line(client, "KVD.COMMIT");
        take_all_space(fixture);
        add_until_refused(client, &keys);
        delete_keys(client, &keys, BURST);
        take_all_space(fixture);
        delete_keys(client, &keys, 20 * (uint64_t)BURST);
        check_keys(client, keys);
        assert_call(client, "FLUSHDB", "+OK");
        keys.first = keys.end;
        await_room(client, &keys);

        take_all_space(fixture);
        delete_keys(client, &keys, 1);
        check_after_a_kill(fixture, keys);
        remove_from(&fixture->server, "theirs");
        await_room(client, &keys);
    }
}

int main(void)
{
    if (!may_mount()) {
        perror("Skipped: full_disk_test may not mount a tmpfs in a namespace of its own");
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(its_own_data_fills_the_volume, set_up, tear_down),
        cmocka_unit_test_setup_teardown(others_take_all_of_it_at_once, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
