#include "storage/work/reads.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "tests/support/test.h"

/* A file whose ordinary reads work, and whose descriptor gives io_uring something else. */
struct odd_file {
    struct file file;
    struct read read;
    bool ended;
    char got;
};

static int read_a_letter(struct file *file, uint64_t offset, char *into, size_t size,
                         enum read_mode mode, size_t *got)
{
    (void)file;
    (void)mode;
    memset(into, 'x', size);
    *got = offset == 0 ? size : 0;
    return 0;
}

static void take_bytes(struct read *read, const char *bytes)
{
    struct odd_file *odd = CONTAINER_OF(read, struct odd_file, read);
    odd->ended = true;
    odd->got = bytes != NULL ? bytes[0] : '\0';
}

static void an_ordinary_read_decides_after_a_short_or_failed_one(void **state)
{
    (void)state;
    static const struct {
        int access; /* to /dev/null: a read of it is short, or fails */
        uint64_t offset;
        char expected;
    } cases[] = {{O_RDONLY, 0, 'x'}, {O_WRONLY, 0, 'x'}, {O_RDONLY, 1, '\0'}};
    struct workers *workers = NULL;
    struct reads *reads = NULL;
    struct error err;
    assert_int_equal(workers_create(false, &workers, &err), STATUS_OK);
    assert_int_equal(reads_create(workers, READ_METHOD_AUTO, &reads, &err), STATUS_OK);

    struct fs fs = {.read = read_a_letter};
    char path[] = "/dev/null";
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct odd_file odd = {.file = {&fs, path, open(path, cases[i].access | O_CLOEXEC)}};
        odd.read =
            (struct read){.file = &odd.file, .extent = {cases[i].offset, 8}, .done = take_bytes};
        reads_add(reads, &odd.read);
        while (!odd.ended) {
            reads_advance(reads);
            (void)poll(NULL, 0, 1);
            workers_collect(workers);
        }
        assert_int_equal(odd.got, cases[i].expected);
        (void)close(odd.file.descriptor);
    }
    reads_destroy(reads);
    workers_destroy(workers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_ordinary_read_decides_after_a_short_or_failed_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
