/* Requests, in arrays and inline, and replies. A request must parse the same however it is cut into
 * pieces, and again once it has been written out. */
#include <assert.h>

#include "resp/reader.h"
#include "resp/request.h"
#include "tests/fuzz/target.h"

static const struct request_limits all_limits[] = {{MIB, false}, {MIB, true}};

static void *add_seeds(seed_list *seeds)
{
    static const char *const texts[] = {
        "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$12\r\nhello\r\nworld\r\n*1\r\n$4\r\nPING\r\n",
        "*0\r\n*-1\r\n*2\r\n$0\r\n\r\n$1\r\n*\r\n",
        "SET key \"a\\r\\n\\x00\\\"\" 'it\\'s'\r\n\r\nPING\n",
        "+OK\r\n-ERR no\r\n:-12\r\n$-1\r\n_\r\n#t\r\n,1.5\r\n(123\r\n!2\r\nno\r\n=6\r\ntxt:hi\r\n",
        "|1\r\n+a\r\n:1\r\n%1\r\n~1\r\n:2\r\n>2\r\n*-1\r\n*1\r\n$1\r\nx\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        seeds_add(seeds, slice_from_string(texts[i]));
    return NULL;
}

struct parsed {
    enum request_outcome outcome;
    size_t size;
    struct buffer text; /* the request as an array, or the error */
};

/* The first request, from input that arrives `step` bytes at a time and moves as it grows. */
static struct parsed parse(struct slice input, const struct request_limits *limits, size_t step)
{
    struct parsed parsed = {.outcome = REQUEST_PARTIAL};
    struct request_progress progress = {0};
    struct request_args args = {0};
    for (size_t size = 0; size < input.size && parsed.outcome == REQUEST_PARTIAL;) {
        size += MIN_OF(MAX_OF(step, size / 16), input.size - size);
        struct buffer arrived = exact_copy(slice_head(input, size));
        struct request request;
        parsed.outcome = request_parse(buffer_slice(&arrived), limits, &progress, &args, &request);
        if (parsed.outcome == REQUEST_WHOLE) {
            assert(request.size > 0 && request.size <= size);
            parsed.size = request.size;
            request_write(&parsed.text, args.slices.items, request.argc);
        } else if (parsed.outcome == REQUEST_MALFORMED) {
            buffer_append(&parsed.text, slice_from_string(request.error));
        }
        buffer_free(&arrived);
    }
    request_args_free(&args);
    return parsed;
}

static void assert_parses_as(struct slice input, const struct request_limits *limits, size_t step,
                             const struct parsed *expected)
{
    struct parsed parsed = parse(input, limits, step);
    assert(parsed.outcome == expected->outcome);
    assert(slice_equal(buffer_slice(&parsed.text), buffer_slice(&expected->text)));
    buffer_free(&parsed.text);
}

static bool parse_requests(struct slice input, const struct request_limits *limits)
{
    enum request_outcome outcome = REQUEST_WHOLE;
    while (input.size > 0 && outcome == REQUEST_WHOLE) {
        struct parsed whole = parse(input, limits, SIZE_MAX);
        outcome = whole.outcome;
        assert_parses_as(input, limits, 1, &whole);
        if (outcome == REQUEST_WHOLE)
            assert_parses_as(buffer_slice(&whole.text), &all_limits[0], SIZE_MAX, &whole);
        input = slice_after(input, whole.size);
        buffer_free(&whole.text);
    }
    return outcome == REQUEST_WHOLE;
}

static bool run(void *context, struct slice input)
{
    (void)context;
    bool accepted = false;
    for (size_t i = 0; i < COUNT_OF(all_limits); i++)
        accepted |= parse_requests(input, &all_limits[i]);
    while (resp_skip(&input) == RESP_WHOLE) {
    }
    return accepted || input.size == 0;
}

const struct fuzz_target resp_target = {"resp", add_seeds, run, NULL};
