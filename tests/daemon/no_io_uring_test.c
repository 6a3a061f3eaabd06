/* Where io_uring is denied, as it is in many containers, cold reads use threads unasked. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/daemon/fixture.h"
#include "tests/support/kvd.h"

enum {
    KEYS = 500
};

/* For this program, and so for the servers that it starts. */
static bool deny_io_uring(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0;
}

static void cold_reads_fall_back_to_threads(void **state)
{
    struct fixture *fixture = *state;
    struct connection *client = &fixture->client;
    fixture_start(fixture, "");
    for (int key = 0; key < KEYS; key++) {
        queue_line(client, "SET key%d %d", key, key);
        assert_reply(client, "+OK");
    }
    assert_call(client, "DEBUG EVICT", "+OK");

    struct value reply = {0};
    for (int key = 0; key < KEYS; key++)
        queue_line(client, "GET key%d", key);
    for (int key = 0; key < KEYS; key++) {
        take_reply(client, &reply);
        assert_int_equal(reply.type, VALUE_BULK);
        assert_int_equal(value_integer(&reply), key);
    }
    value_free(&reply);
    assert_call(client, "INFO storage",
                "all [field \"cold_reads\" \"threads\" field \"disk_reads\" number 1..1e9]");
}

static void asking_for_io_uring_is_an_error(void **state)
{
    struct fixture *fixture = *state;
    static const char *const flags[] = {"--cold-reads", "io_uring", NULL};
    struct error err;
    assert_int_not_equal(instance_start(&fixture->server, flags, &err), STATUS_OK);
    struct buffer log = {0};
    instance_read_log(&fixture->server, &log);
    assert_non_null(strstr(log.data, "could not set up io_uring"));
    buffer_free(&log);
}

int main(void)
{
    if (!deny_io_uring()) {
        perror("skipped: could not install a seccomp filter");
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        daemon_test(cold_reads_fall_back_to_threads),
        daemon_test(asking_for_io_uring_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
