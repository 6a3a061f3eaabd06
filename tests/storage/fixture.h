/* A store with one table of numbered rows. Every function fails the test rather than return an
 * error, unless it returns a status. */
#ifndef TESTS_STORAGE_FIXTURE_H
#define TESTS_STORAGE_FIXTURE_H

#include "storage/store.h"
#include "storage/table.h"
#include "tests/storage/sim_fs.h"
#include "tests/support/test.h"

struct fixture {
    struct sim_fs sim;
    struct store_options options;
    struct store *store;
    struct table *table;
    size_t row_size;
    int64_t now;
    struct error report; /* the last */
    struct error error;
};

/* cmocka's setup and teardown. The store, "store" in `sim`, is simulated and not yet open. */
int fixture_create(void **state);
int fixture_destroy(void **state);

#define fixture_test(test) cmocka_unit_test_setup_teardown(test, fixture_create, fixture_destroy)

/* Opens the store, replays its log and turns that on. The cause of a failure is in `error`. */
MUST_CHECK enum status fixture_try_open(struct fixture *fixture);
void fixture_open(struct fixture *fixture);
void fixture_close(struct fixture *fixture);
void fixture_crash(struct fixture *fixture, bool power_cut);

/* A row's bytes follow from its number and generation. Generation 0 is an absent row. */
void fixture_put(struct fixture *fixture, uint32_t number, uint32_t generation);
MUST_CHECK enum status fixture_get(struct fixture *fixture, uint32_t number, uint32_t *generation);

/* For the rows from `first` up to `end`. */
void fixture_put_range(struct fixture *fixture, uint32_t first, uint32_t end, uint32_t generation);
void fixture_expect(struct fixture *fixture, uint32_t first, uint32_t end, uint32_t generation);

void fixture_write_log(struct fixture *fixture);
void fixture_commit(struct fixture *fixture);

/* Lets this much time pass, then does all the background work of a simulated store. */
void fixture_settle(struct fixture *fixture, int64_t ms);

struct store_stats fixture_stats(const struct fixture *fixture);
void assert_error_says(const struct error *err, const char *text);

#endif
