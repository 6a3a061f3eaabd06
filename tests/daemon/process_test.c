/* What transcripts cannot reach: other kinds of socket, the background, and service managers. */
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/daemon/fixture.h"
#include "tools/launch/files.h"
#include "tools/launch/process.h"

static int open_socket(int family, int type)
{
    int descriptor = socket(family, type | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = REPLY_PATIENCE_MS / 1000};
    if (descriptor >= 0)
        assert_int_equal(
            setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    return descriptor;
}

/* Of a file in the server's folder. */
static struct sockaddr_un unix_address(const struct fixture *fixture, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int size = snprintf(address.sun_path, sizeof address.sun_path, "%s/%s",
                        fixture->server.data_dir, name);
    assert_in_range(size, 1, sizeof address.sun_path - 1);
    return address;
}

/* The next message must hold `text`. kvd writes a short reply at once. */
static void assert_receives(int descriptor, const char *text)
{
    char message[2048] = {0};
    assert_true(recv(descriptor, message, sizeof message - 1, 0) > 0);
    if (strstr(message, text) == NULL)
        fail_msg("expected %s in %s", text, message);
}

static void assert_answers(int descriptor, const char *request, const char *text)
{
    assert_int_equal(send(descriptor, request, strlen(request), MSG_NOSIGNAL), strlen(request));
    assert_receives(descriptor, text);
}

static void a_unix_socket_is_served_and_removed(void **state)
{
    struct fixture *fixture = *state;
    struct sockaddr_un address = unix_address(fixture, "kvd.sock");
    const char *flags = "--unixsocket kvd.sock --unixsocketperm 700 --protected-mode yes";
    fixture_start(fixture, flags);
    fixture_stop(fixture, SIGKILL); /* which leaves the file behind */
    fixture_start(fixture, flags);
    struct stat file;
    assert_int_equal(stat(address.sun_path, &file), 0);
    assert_int_equal(file.st_mode & 0777, 0700);

    int client = open_socket(AF_UNIX, SOCK_STREAM);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    assert_answers(client, "CLIENT INFO\r\n", " flags=U ");
    assert_answers(client, "CLIENT INFO\r\n", "kvd.sock:0 laddr=");
    assert_call(&fixture->client, "MONITOR", "+OK");
    assert_answers(client, "PING\r\n", "+PONG");
    assert_reply(&fixture->client, "glob \"*0 unix:*kvd.sock? ?PING?\"");
    (void)close(client);

    fixture_stop(fixture, SIGTERM);
    assert_int_not_equal(access(address.sun_path, F_OK), 0);
}

static void ipv6_loopback_is_local(void **state)
{
    struct fixture *fixture = *state;
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int client = open_socket(AF_INET6, SOCK_STREAM);
    if (client < 0 || bind(client, (struct sockaddr *)&address, sizeof address) != 0)
        skip();
    fixture_start(fixture, "--bind 127.0.0.1 ::1 --protected-mode yes");
    address.sin6_port = htons((uint16_t)fixture->server.port);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    assert_answers(client, "CLIENT INFO\r\n", " addr=[::1]:");
    (void)close(client);
}

static void systemd_hears_of_the_start_and_the_end(void **state)
{
    struct fixture *fixture = *state;
    struct sockaddr_un address = unix_address(fixture, "notify");
    int manager = open_socket(AF_UNIX, SOCK_DGRAM);
    assert_int_equal(bind(manager, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(setenv("NOTIFY_SOCKET", address.sun_path, 1), 0);
    fixture_start(fixture, "--supervised auto --daemonize yes");
    assert_int_equal(unsetenv("NOTIFY_SOCKET"), 0);

    assert_receives(manager, "READY=1\n");
    assert_call(&fixture->client, "INFO server", "field \"process_supervised\" \"systemd\"");
    fixture_stop(fixture, SIGTERM);
    assert_receives(manager, "STOPPING=1\n");
    (void)close(manager);
}

/* Starts kvd on the fixture's port and folder, without waiting for it. */
static pid_t spawn(const struct fixture *fixture, const char *flag, const char *value)
{
    char *port = xasprintf("%d", fixture->server.port);
    const char *argv[] = {"kvd",     "--port",    port,      "--bind", INSTANCE_HOST, "--logfile",
                          "kvd.log", "--pidfile", "kvd.pid", flag,     value,         NULL};
    struct process_plan plan = {
        .path = fixture->server.program.path,
        .argv = argv,
        .folder = fixture->server.data_dir,
        .output = STDERR_FILENO,
        .cpu = -1,
    };
    pid_t pid;
    struct error err;
    assert_int_equal(process_spawn(&plan, &pid, &err), STATUS_OK);
    free(port);
    return pid;
}

/* 0 if there is no pidfile. */
static pid_t read_pidfile(const struct fixture *fixture)
{
    char *path = xasprintf("%s/kvd.pid", fixture->server.data_dir);
    struct buffer text = {0};
    struct error err;
    long pid = whole_file_read(path, &text, &err) == STATUS_OK ? strtol(text.data, NULL, 10) : 0;
    buffer_free(&text);
    free(path);
    return (pid_t)pid;
}

/* It leaves the fixture with a port. */
static void start_and_stop(struct fixture *fixture)
{
    fixture_start(fixture, "");
    fixture_stop(fixture, SIGTERM);
}

static void a_daemon_is_ready_when_its_parent_ends(void **state)
{
    struct fixture *fixture = *state;
    struct error err;
    start_and_stop(fixture);
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0); /* to inherit the daemon */
    assert_int_equal(process_finish(spawn(fixture, "--daemonize", "yes"), REPLY_PATIENCE_MS), 0);
    pid_t daemon = fixture->server.pid = read_pidfile(fixture);
    assert_true(daemon > 0);
    assert_int_equal(getsid(daemon), daemon);

    /* A second one fails, says so by its status, and leaves the pidfile alone. */
    assert_int_equal(process_finish(spawn(fixture, "--daemonize", "yes"), REPLY_PATIENCE_MS), 1);
    assert_int_equal(read_pidfile(fixture), daemon);

    assert_int_equal(connection_open(&fixture->client, fixture->server.port, &err), STATUS_OK);
    assert_call(&fixture->client, "SET key value", "+OK");
    assert_call(&fixture->client, "KVD.COMMIT", ":1..");
    fixture_stop(fixture, SIGTERM);
    assert_int_equal(read_pidfile(fixture), 0);
}

static void upstart_sees_a_stop(void **state)
{
    struct fixture *fixture = *state;
    start_and_stop(fixture);
    assert_int_equal(setenv("UPSTART_JOB", "kvd", 1), 0);
    pid_t pid = fixture->server.pid = spawn(fixture, "--supervised", "upstart");
    assert_int_equal(unsetenv("UPSTART_JOB"), 0);
    int status = 0;
    for (int waited = 0;
         waited < REPLY_PATIENCE_MS && waitpid(pid, &status, WUNTRACED | WNOHANG) == 0; waited += 5)
        pause_ms(5);
    assert_true(WIFSTOPPED(status));
    assert_int_equal(kill(pid, SIGCONT), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        daemon_test(a_unix_socket_is_served_and_removed),
        daemon_test(ipv6_loopback_is_local),
        daemon_test(systemd_hears_of_the_start_and_the_end),
        daemon_test(a_daemon_is_ready_when_its_parent_ends),
        daemon_test(upstart_sees_a_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
