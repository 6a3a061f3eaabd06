/* Whatever is damaged, in any mode: a salvaged key has its last value, and any other is owned up
 * to. */
#include "storage/salvage.h"

#include "storage/copy.h"
#include "tests/storage/specimen.h"

enum {
    ROUNDS_PER_MODE = 40
};

struct outcome {
    struct table_loss loss;
    size_t damaged_files;
    bool named[SPECIMEN_MOST_KEYS];
    bool doubted[SPECIMEN_MOST_KEYS];
    uint64_t missing;
};

static void note_damage(void *outcome, const struct error *err)
{
    assert_error_says(err, ".seg");
    ((struct outcome *)outcome)->damaged_files++;
}

static void note_table(void *outcome, const struct table_loss *loss)
{
    ((struct outcome *)outcome)->loss = *loss;
}

static void note_key(void *outcome, struct slice key)
{
    bool *named = &((struct outcome *)outcome)->named[load_le32(key.data)];
    assert_false(*named);
    *named = true;
}

static enum status keep_frame(void *context, struct slice frame, struct buffer *out,
                              struct error *err)
{
    (void)context;
    (void)err;
    buffer_append(out, frame);
    return STATUS_OK;
}

static void require(enum status st, const struct error *err)
{
    if (st != STATUS_OK)
        fail_msg("%s", err->message);
}

static void make_new_store(struct fixture *fixture, const struct specimen *specimen,
                           struct outcome *outcome)
{
    struct error err;
    struct folder to;
    struct salvage *salvage;
    struct salvage_observer observer = {outcome, {0}, note_damage, note_table, note_key};
    require(folder_open(&to, &fixture->sim.fs, "new", 0, &err), &err);
    require(salvage_open(&specimen->folder, &salvage, &err), &err);
    require(salvage_copy_rows(salvage, &to, &observer, &err), &err);
    for (uint32_t number = 0; number < specimen->key_count; number++)
        outcome->doubted[number] =
            salvage_may_have_lost(salvage, specimen->table, slice_of(&number, sizeof number));
    require(salvage_finish(salvage, salvage_basis(salvage)->catalog,
                           (struct frame_rewriter){.rewrite = keep_frame}, &err),
            &err);
    salvage_close(salvage);

    struct audit_report report = {0};
    enum status st = audit_store(&to, (struct audit_meter){0}, &report);
    require(st, report.faults.items);
    audit_report_free(&report);
    folder_close(&to);
}

static struct outcome salvage(struct fixture *fixture, const struct specimen *specimen)
{
    struct outcome outcome = {0};
    make_new_store(fixture, specimen, &outcome);
    fixture->options.path = "new";
    fixture_open(fixture);
    uint64_t kept = 0;
    for (uint32_t number = 0; number < specimen->key_count; number++) {
        bool is_kept = specimen_check_key(specimen, fixture, number);
        bool is_missing = !is_kept && specimen->generations[number] != 0;
        assert_false(is_kept && (outcome.doubted[number] || outcome.named[number]));
        assert_true(!is_missing || outcome.doubted[number]);
        kept += is_kept;
        outcome.missing += is_missing;
    }
    assert_int_equal(kept, outcome.loss.kept);
    assert_true(outcome.missing <= outcome.loss.lost || outcome.loss.has_lost_more);
    fixture_close(fixture);
    store_remove(&fixture->sim.fs, "new");
    fixture->options.path = specimen->folder.path;
    return outcome;
}

static void damage(struct buffer *bytes, struct random *random)
{
    if (bytes->size == 0)
        return;
    /* The index is small, and would seldom be hit by chance. */
    size_t span = random_below(random, 2) == 0 ? bytes->size : MIN_OF(bytes->size, 1500);
    size_t at = bytes->size - 1 - random_below(random, span);
    switch (random_below(random, 5)) {
    case 0:
        bytes->size = at;
        break;
    case 1:
        bytes->size = 0;
        break;
    case 2:
        memset(bytes->data + at, 0, MIN_OF(bytes->size - at, 512));
        break;
    default:
        bytes->data[at] ^= 1;
        bytes->data[random_below(random, bytes->size)] ^= 2;
    }
}

static void no_damage_brings_back_an_older_value(void **state)
{
    struct fixture *fixture = *state;
    struct random random = {1};
    for (enum write_mode mode = 0; mode < MODE_COUNT; mode++) {
        struct specimen specimen;
        specimen_make(&specimen, fixture, mode, SPECIMEN_MOST_KEYS);
        path_list paths = specimen_files(fixture, ".seg");
        uint64_t missing = 0;
        for (int round = 0; round < ROUNDS_PER_MODE; round++) {
            struct buffer *files[2];
            struct buffer saved[2] = {0};
            for (int i = 0; i < 2; i++) {
                files[i] =
                    sim_fs_contents(&fixture->sim, paths.items[random_below(&random, paths.count)]);
                buffer_append(&saved[i], buffer_slice(files[i]));
                damage(files[i], &random);
            }
            missing += salvage(fixture, &specimen).missing;
            for (int i = 2; i-- > 0;) {
                buffer_free(files[i]);
                *files[i] = saved[i];
            }
        }
        assert_int_not_equal(missing, 0);
        path_list_free(&paths);
    }
}

static void flip_in_all(struct fixture *fixture, const path_list *paths, ptrdiff_t offset)
{
    for (size_t i = 0; i < paths->count; i++) {
        struct buffer *bytes = sim_fs_contents(&fixture->sim, paths->items[i]);
        (offset < 0 ? bytes->data + bytes->size : bytes->data)[offset] ^= 1;
    }
}

static void headers_and_footers_cost_no_key(void **state)
{
    struct fixture *fixture = *state;
    for (enum write_mode mode = 0; mode < MODE_COUNT; mode++) {
        struct specimen specimen;
        specimen_make(&specimen, fixture, mode, SPECIMEN_MOST_KEYS);
        struct outcome outcome = salvage(fixture, &specimen);
        assert_true(outcome.damaged_files == 0 && outcome.missing == 0);

        path_list paths = specimen_files(fixture, ".seg");
        flip_in_all(fixture, &paths, mode % 2 == 0 ? 0 : -1);
        outcome = salvage(fixture, &specimen);
        assert_true(outcome.damaged_files > 0 && outcome.missing == 0);
        assert_true(outcome.loss.lost == 0 && !outcome.loss.has_lost_more);
        path_list_free(&paths);
    }
}

static void a_block_costs_only_its_own_keys(void **state)
{
    const uint64_t most_rows_in_a_block = 4096 / 40;
    struct fixture *fixture = *state;
    for (enum write_mode mode = 0; mode < MODE_COUNT; mode++) {
        struct specimen specimen;
        specimen_make(&specimen, fixture, mode, SPECIMEN_MOST_KEYS);
        path_list paths = specimen_files(fixture, ".seg");
        for (size_t i = 0; i < paths.count; i++) {
            path_list one = {&paths.items[i], 1, 1};
            flip_in_all(fixture, &one, 40);
            struct outcome outcome = salvage(fixture, &specimen);
            assert_true(outcome.missing <= most_rows_in_a_block && !outcome.loss.has_lost_more);
            assert_int_equal(outcome.missing, outcome.loss.lost);
            flip_in_all(fixture, &one, 40);
        }
        path_list_free(&paths);
    }
}

/* All is in the log, so no segment's sync does the work for it. */
static void the_new_store_outlives_a_power_cut(void **state)
{
    for (uint64_t seed = 0; seed < 16; seed++) {
        fixture_create(state);
        struct fixture *fixture = *state;
        fixture->sim.random.state = seed;
        fixture_open(fixture);
        fixture_put_range(fixture, 0, 10, 1);
        fixture_write_log(fixture);
        fixture_close(fixture);

        struct specimen specimen = {0};
        struct outcome outcome = {0};
        require(folder_open(&specimen.folder, &fixture->sim.fs, "store", 0, &fixture->error),
                &fixture->error);
        make_new_store(fixture, &specimen, &outcome);
        folder_close(&specimen.folder);
        fixture_crash(fixture, true);
        fixture->options.path = "new";
        fixture_open(fixture);
        fixture_expect(fixture, 0, 10, 1);
        fixture_destroy(state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(no_damage_brings_back_an_older_value),
        fixture_test(headers_and_footers_cost_no_key),
        fixture_test(a_block_costs_only_its_own_keys),
        cmocka_unit_test(the_new_store_outlives_a_power_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
