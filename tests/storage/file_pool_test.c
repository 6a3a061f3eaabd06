#include "storage/fs/file_pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/random.h"
#include "tests/support/test.h"

enum {
    FILES = 20,
    LIMIT = 4,
    THREADS = 8,
};

/* Each file holds one byte, its number. */
struct shelf {
    struct fs counting; /* the kernel's, with a count of what is open */
    atomic_int open_count;
    atomic_bool overran;
    int system_limit; /* past which opening gives EMFILE */

    char folder[32];
    struct file_pool *pool;
    struct file *files[FILES];
    atomic_uint wrong_reads;
    atomic_uint seeds;
};

static int counting_open(struct fs *fs, const char *path, enum open_mode mode, struct file **out)
{
    struct shelf *shelf = CONTAINER_OF(fs, struct shelf, counting);
    if (shelf->open_count >= shelf->system_limit)
        return EMFILE;
    int code = posix_fs().open(fs, path, mode, out);
    if (code == 0 && ++shelf->open_count > LIMIT)
        shelf->overran = true;
    return code;
}

static void counting_close(struct file *file)
{
    struct shelf *shelf = CONTAINER_OF(file->fs, struct shelf, counting);
    posix_fs().close(file);
    shelf->open_count--;
}

static struct file *add_file(struct shelf *shelf, char number)
{
    char *path = xasprintf("%s/%d", shelf->folder, number);
    struct fs plain = posix_fs();
    struct file *file;
    struct error err;
    assert_int_equal(file_open(&plain, path, OPEN_CREATE, &file, &err), STATUS_OK);
    assert_int_equal(file_write(file, 0, slice_of(&number, 1), &err), STATUS_OK);
    file_close(file);
    assert_int_equal(file_open(file_pool_fs(shelf->pool), path, OPEN_READ, &file, &err), STATUS_OK);
    free(path);
    return file;
}

static int create_shelf(void **state)
{
    struct shelf *shelf = xmalloc(sizeof *shelf);
    *shelf = (struct shelf){
        .counting = posix_fs(), .system_limit = FILES, .folder = "file_pool_test.XXXXXX"};
    shelf->counting.open = counting_open;
    shelf->counting.close = counting_close;
    assert_non_null(mkdtemp(shelf->folder));
    shelf->pool = file_pool_create(&shelf->counting, LIMIT);
    for (int i = 0; i < FILES; i++)
        shelf->files[i] = add_file(shelf, (char)i);
    *state = shelf;
    return 0;
}

static int destroy_shelf(void **state)
{
    struct shelf *shelf = *state;
    for (int i = 0; i < FILES; i++)
        file_discard(shelf->files[i]);
    file_pool_destroy(shelf->pool);
    bool sound = !shelf->overran && shelf->open_count == 0 && rmdir(shelf->folder) == 0;
    free(shelf);
    return sound ? 0 : -1;
}

static bool reads_right(struct shelf *shelf, int number)
{
    char byte;
    struct error err;
    return file_read(shelf->files[number], 0, &byte, 1, READ_BLOCKING, &err) == STATUS_OK &&
           byte == number;
}

static bool all_read_right(struct shelf *shelf)
{
    bool right = true;
    for (int i = 0; i < FILES; i++)
        right &= reads_right(shelf, i);
    return right;
}

static void a_lent_descriptor_stays_open_and_half_can_be_lent(void **state)
{
    struct shelf *shelf = *state;
    int first = file_borrow_descriptor(shelf->files[7]);
    assert_true(first >= 0 && file_borrow_descriptor(shelf->files[8]) >= 0);
    assert_int_equal(file_borrow_descriptor(shelf->files[9]), -1);
    assert_int_equal(file_borrow_descriptor(shelf->files[7]), first);
    file_return_descriptor(shelf->files[7]);

    assert_true(all_read_right(shelf));
    char byte;
    assert_int_equal(pread(first, &byte, 1, 0), 1);
    assert_int_equal(byte, 7);

    file_return_descriptor(shelf->files[7]);
    assert_true(file_borrow_descriptor(shelf->files[9]) >= 0);
    file_return_descriptor(shelf->files[8]);
    file_return_descriptor(shelf->files[9]);
}

static void a_file_that_has_gone_is_an_error_by_name(void **state)
{
    struct shelf *shelf = *state;
    assert_int_equal(unlink(shelf->files[0]->path), 0);
    char byte;
    struct error err;
    for (int attempt = 0; attempt <= LIMIT; attempt++)
        assert_int_not_equal(file_read(shelf->files[0], 0, &byte, 1, READ_BLOCKING, &err),
                             STATUS_OK);
    assert_non_null(strstr(err.message, shelf->files[0]->path));
    assert_true(reads_right(shelf, 1));
}

static void idle_files_give_way_when_the_system_has_no_descriptor(void **state)
{
    struct shelf *shelf = *state;
    shelf->system_limit = 1;
    assert_true(all_read_right(shelf));
    shelf->system_limit = 0;
    assert_false(reads_right(shelf, 0));
}

static void *read_at_random(void *argument)
{
    struct shelf *shelf = argument;
    struct random random = {++shelf->seeds};
    for (int count = 0; count < 2000; count++)
        shelf->wrong_reads += !reads_right(shelf, (int)random_below(&random, FILES));
    return NULL;
}

static void more_threads_than_descriptors_all_read(void **state)
{
    struct shelf *shelf = *state;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_at_random, shelf), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(shelf->wrong_reads, 0);
}

/* In the child nobody would ever return these loans, or the room that they take. */
static void a_fork_child_trusts_nothing_of_its_parent(void **state)
{
    struct shelf *shelf = *state;
    int lent[] = {file_borrow_descriptor(shelf->files[0]), file_borrow_descriptor(shelf->files[1])};
    pid_t child = fork();
    if (child == 0) {
        /* As if another thread had closed one and opened another file during the fork. */
        (void)dup2(lent[1], lent[0]);
        file_pool_after_fork(shelf->pool);
        _exit(all_read_right(shelf) && file_borrow_descriptor(shelf->files[2]) >= 0 ? 0 : 1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    file_return_descriptor(shelf->files[0]);
    file_return_descriptor(shelf->files[1]);
}

#define shelf_test(test) cmocka_unit_test_setup_teardown(test, create_shelf, destroy_shelf)

int main(void)
{
    const struct CMUnitTest tests[] = {
        shelf_test(a_lent_descriptor_stays_open_and_half_can_be_lent),
        shelf_test(a_file_that_has_gone_is_an_error_by_name),
        shelf_test(idle_files_give_way_when_the_system_has_no_descriptor),
        shelf_test(more_threads_than_descriptors_all_read),
        shelf_test(a_fork_child_trusts_nothing_of_its_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
