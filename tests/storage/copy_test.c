/* Copying a version, and putting the copy in the place of a store. */
#include "storage/copy.h"
#include "tests/storage/fixture.h"

#define SUCCESSOR "store/successor"

enum {
    ROWS = 3000
};

/* A version in memory, so that the store it came from can be put to other use. */
struct image {
    VECTOR(uint64_t) ids;
    VECTOR(struct buffer) segments;
    struct buffer description;
};

static void take_image(struct fixture *fixture, struct image *image)
{
    struct store *reader = store_open_reader(fixture->store, 0);
    for (size_t i = 0; i < store_segment_count(reader); i++) {
        struct segment_file segment = store_segment_file(reader, i);
        struct buffer bytes = {0};
        assert_int_equal(file_read(segment.file, 0, buffer_extend(&bytes, segment.size),
                                   segment.size, READ_BLOCKING, &fixture->error),
                         STATUS_OK);
        VECTOR_PUSH(&image->ids, segment.id);
        VECTOR_PUSH(&image->segments, bytes);
    }
    store_describe_version(reader, &image->description);
    store_close(reader);
}

static void free_image(struct image *image)
{
    for (size_t i = 0; i < image->segments.count; i++)
        buffer_free(&image->segments.items[i]);
    VECTOR_FREE(&image->segments);
    VECTOR_FREE(&image->ids);
    buffer_free(&image->description);
}

/* Rows below ROWS in generation 2, but for a tenth that is deleted; in several segments. */
static struct image make_image(void)
{
    void *state;
    fixture_create(&state);
    struct fixture *source = state;
    source->options.segment_size = 32 * KIB;
    fixture_open(source);
    fixture_put_range(source, 0, ROWS, 2);
    fixture_commit(source);
    fixture_put_range(source, 0, ROWS / 10, 0);
    fixture_commit(source);
    fixture_put_range(source, 0, ROWS, 3);

    struct image image = {0};
    take_image(source, &image);
    assert_true(image.segments.count > 2);
    fixture_destroy(&state);
    return image;
}

static void expect_image(struct fixture *fixture)
{
    fixture_expect(fixture, 0, ROWS / 10, 0);
    fixture_expect(fixture, ROWS / 10, ROWS, 2);
    fixture_expect(fixture, ROWS, ROWS + 10, 0);
}

static enum status build(struct fixture *fixture, const struct image *image, const char *path)
{
    struct error *err = &fixture->error;
    struct store_copy *copy = NULL;
    enum status st = store_copy_create(&fixture->sim.fs, path, true, &copy, err);
    for (size_t i = 0; i < image->ids.count && st == STATUS_OK; i++) {
        struct slice bytes = buffer_slice(&image->segments.items[i]);
        st = store_copy_begin_segment(copy, image->ids.items[i], err);
        if (st == STATUS_OK)
            st = store_copy_write(copy, slice_head(bytes, bytes.size / 2), err);
        if (st == STATUS_OK)
            st = store_copy_write(copy, slice_after(bytes, bytes.size / 2), err);
        if (st == STATUS_OK)
            store_copy_end_segment(copy);
    }
    if (st == STATUS_OK)
        st = store_copy_finish(copy, buffer_slice(&image->description), err);
    store_copy_close(copy);
    return st;
}

static void a_copy_holds_its_version_through_a_power_cut(void **state)
{
    struct fixture *fixture = *state;
    struct image image = make_image();
    assert_int_equal(build(fixture, &image, "store"), STATUS_OK);
    fixture_crash(fixture, true);
    fixture_open(fixture);
    expect_image(fixture);
    fixture_close(fixture);

    assert_int_equal(build(fixture, &image, "store"), STATUS_INVALID);
    assert_error_says(&fixture->error, "already holds a store");
    free_image(&image);
}

static void expect_damage_at(struct fixture *fixture, const struct image *image, char *byte)
{
    *byte ^= 4;
    assert_int_equal(build(fixture, image, "store"), STATUS_DAMAGED);
    *byte ^= 4;
    store_remove(&fixture->sim.fs, "store");
    assert_int_equal(sim_fs_count(&fixture->sim, ".seg"), 0);
}

static void damage_anywhere_fails_a_copy(void **state)
{
    struct image image = make_image();
    const struct buffer *segment = &image.segments.items[1];
    for (size_t at = 0; at < segment->size; at += 397)
        expect_damage_at(*state, &image, &segment->data[at]);
    expect_damage_at(*state, &image, &image.description.data[9]);
    free_image(&image);
}

/* Returns whether the power stayed on to the end. */
static bool replace_until(const struct image *image, uint64_t call, bool power_cut)
{
    void *state;
    fixture_create(&state);
    struct fixture *fixture = state;
    fixture->sim.random.state = call;
    fixture_open(fixture);
    fixture_put_range(fixture, 0, ROWS, 7);
    fixture_commit(fixture);
    fixture_put_range(fixture, ROWS, ROWS + 10, 7);
    assert_int_equal(store_sync_log(fixture->store, &fixture->error), STATUS_OK);
    fixture_close(fixture);

    fixture->sim.stop_at = fixture->sim.calls + call;
    bool replaced = build(fixture, image, SUCCESSOR) == STATUS_OK &&
                    store_replace(&fixture->sim.fs, "store", &fixture->error) == STATUS_OK &&
                    !fixture->sim.stopped;
    bool finished = replaced && fixture_try_open(fixture) == STATUS_OK && !fixture->sim.stopped;
    fixture_crash(fixture, power_cut);

    fixture_open(fixture);
    uint32_t generation;
    assert_int_equal(fixture_get(fixture, 0, &generation), STATUS_OK);
    if (replaced || generation != 7)
        expect_image(fixture);
    else
        fixture_expect(fixture, 0, ROWS + 10, 7);
    assert_int_equal(sim_fs_count(&fixture->sim, ".seg"), fixture_stats(fixture).segments);
    fixture_destroy(&state);
    return finished;
}

static void a_crash_at_any_call_leaves_the_old_store_or_the_new(void **state)
{
    (void)state;
    struct image image = make_image();
    for (int power_cut = 0; power_cut <= 1; power_cut++) {
        for (uint64_t call = 1; !replace_until(&image, call, power_cut); call++)
            assert_true(call < 1000);
    }
    free_image(&image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_copy_holds_its_version_through_a_power_cut),
        fixture_test(damage_anywhere_fails_a_copy),
        cmocka_unit_test(a_crash_at_any_call_leaves_the_old_store_or_the_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
