#include "storage/version/deletes.h"

#include "tests/support/test.h"

enum {
    VERSIONS = 6
};

/* Row v dies in version v. `pins` has a bit for each version that is pinned. */
static void make_layers(struct deletes *deletes, unsigned pins, struct delete_layer **heads)
{
    heads[0] = NULL;
    for (uint32_t version = 1; version < VERSIONS; version++) {
        struct bitmap *rows = bitmap_create();
        bitmap_add(rows, version);
        heads[version] = delete_layer_add(deletes, heads[version - 1], version, rows);
        if ((pins >> version & 1) != 0)
            deletes_pin(deletes, version);
    }
}

static void destroy(struct deletes *deletes, struct delete_layer **heads)
{
    for (size_t version = 0; version < VERSIONS; version++)
        delete_layer_unref(heads[version]);
    deletes_destroy(deletes);
}

/* Returns the size of the version's union. */
static size_t check_union(struct delete_layer **heads, uint32_t version)
{
    struct bitmap *dead = delete_layer_union(heads[version]);
    for (uint32_t row = 0; row < VERSIONS; row++)
        assert_int_equal(bitmap_has(dead, row), row >= 1 && row <= version);
    size_t size = bitmap_memory(dead);
    bitmap_unref(dead);
    return size;
}

static void no_answer_depends_on_pins_or_on_the_lru(void **state)
{
    (void)state;
    for (unsigned pins = 0; pins < 1U << VERSIONS; pins++) {
        for (size_t limit = 0; limit < 120; limit += 30) {
            struct delete_layer *heads[VERSIONS];
            struct deletes *deletes = deletes_create(limit);
            make_layers(deletes, pins, heads);
            for (uint32_t step = 0; step < 4 * VERSIONS; step++)
                check_union(heads, (step + step / VERSIONS) % VERSIONS);
            destroy(deletes, heads);
        }
    }
}

/* A chain of one layer is its own union, so it is a hit even where the LRU has no room. */
static bool is_one_layer(struct deletes *deletes, struct delete_layer *head)
{
    bitmap_unref(delete_layer_union(head));
    uint64_t hits = deletes_get_stats(deletes).hits;
    bitmap_unref(delete_layer_union(head));
    return deletes_get_stats(deletes).hits > hits;
}

static void layers_that_no_pin_tells_apart_are_folded(void **state)
{
    (void)state;
    struct delete_layer *heads[VERSIONS];
    struct deletes *deletes = deletes_create(0);
    make_layers(deletes, 1 << 3, heads);
    assert_true(is_one_layer(deletes, heads[3]));
    assert_false(is_one_layer(deletes, heads[5]));

    deletes_unpin(deletes, 3);
    heads[0] = delete_layer_add(deletes, heads[5], VERSIONS, bitmap_create());
    struct bitmap *dead = delete_layer_union(heads[0]);
    assert_int_equal(bitmap_count(dead), 5);
    assert_true(is_one_layer(deletes, heads[0]));
    bitmap_unref(dead);
    destroy(deletes, heads);
}

static void a_chain_does_not_grow_under_a_moving_pin(void **state)
{
    (void)state;
    struct deletes *deletes = deletes_create(0);
    struct delete_layer *head = NULL;
    unsigned fresh_starts = 0;
    for (uint32_t version = 1; version <= 40; version++) {
        struct bitmap *rows = bitmap_create();
        bitmap_add(rows, version);
        deletes_pin(deletes, version - 1);
        struct delete_layer *below = head;
        head = delete_layer_add(deletes, below, version, rows);
        delete_layer_unref(below);
        deletes_unpin(deletes, version - 1);
        fresh_starts += is_one_layer(deletes, head);
    }
    struct bitmap *dead = delete_layer_union(head);
    assert_int_equal(bitmap_count(dead), 40);
    assert_in_range(fresh_starts, 4, 10);
    bitmap_unref(dead);
    delete_layer_unref(head);
    deletes_destroy(deletes);
}

static void the_least_recently_used_union_goes(void **state)
{
    (void)state;
    static const struct {
        uint32_t version;
        bool hit;
    } uses[] = {{3, false}, {4, false}, {3, true}, {5, false}, {3, true}, {4, false}, {5, false}};
    struct delete_layer *heads[VERSIONS];
    struct deletes *deletes = deletes_create(0);
    make_layers(deletes, ~0U, heads);
    size_t room_for_two =
        check_union(heads, 3) + MAX_OF(check_union(heads, 4), check_union(heads, 5));
    destroy(deletes, heads);

    deletes = deletes_create(room_for_two);
    make_layers(deletes, ~0U, heads);
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        uint64_t hits = deletes_get_stats(deletes).hits;
        check_union(heads, uses[i].version);
        assert_int_equal(deletes_get_stats(deletes).hits - hits, uses[i].hit);
    }
    destroy(deletes, heads);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_answer_depends_on_pins_or_on_the_lru),
        cmocka_unit_test(layers_that_no_pin_tells_apart_are_folded),
        cmocka_unit_test(a_chain_does_not_grow_under_a_moving_pin),
        cmocka_unit_test(the_least_recently_used_union_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
