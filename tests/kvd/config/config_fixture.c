#include "tests/kvd/config/config_fixture.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kvd/config/source.h"
#include "tests/support/test.h"
#include "tools/launch/files.h"

int enter_scratch_folder(void **state)
{
    const char *parent = getenv("TMPDIR");
    char *folder = xasprintf("%s/kvd-config-XXXXXX", parent != NULL ? parent : "/tmp");
    bool entered = mkdtemp(folder) != NULL && chdir(folder) == 0;
    free(folder);
    *state = getcwd(NULL, 0);
    return entered ? 0 : -1;
}

int leave_scratch_folder(void **state)
{
    struct error err;
    bool removed = chdir("/") == 0 && remove_tree(*state, &err) == STATUS_OK;
    free(*state);
    return removed ? 0 : -1;
}

void put_file(const char *path, struct slice contents)
{
    for (const char *slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        char *folder = xslicedup(slice_of(path, (size_t)(slash - path)));
        assert_true(mkdir(folder, 0700) == 0 || errno == EEXIST);
        free(folder);
    }
    struct error err;
    assert_int_equal(whole_file_write(path, contents, &err), STATUS_OK);
}

static struct line_words split(const char *text)
{
    struct line_words line = {0};
    assert_true(line_words_split(&line, slice_from_string(text)));
    return line;
}

enum status try_arguments(struct config *config, const char *arguments, struct error *err)
{
    struct line_words line = split(arguments);
    VECTOR(char *) argv = {0};
    VECTOR_PUSH(&argv, xstrdup("kvd"));
    for (size_t i = 0; i < line.words.count; i++)
        VECTOR_PUSH(&argv, xslicedup(line.words.items[i]));
    enum status st = config_load_arguments(config, (int)argv.count, argv.items, err);
    for (size_t i = 0; i < argv.count; i++)
        free(argv.items[i]);
    VECTOR_FREE(&argv);
    line_words_free(&line);
    return st;
}

enum status try_set(struct config *config, const char *pairs, bool allow_protected,
                    struct error *err)
{
    struct line_words line = split(pairs);
    enum status st =
        config_set(config, line.words.items, line.words.count / 2, allow_protected, err);
    line_words_free(&line);
    return st;
}

struct config *config_from(const char *arguments)
{
    struct config *config = config_create();
    struct error err;
    if (try_arguments(config, arguments, &err) != STATUS_OK)
        fail_msg("%s: %s", arguments, err.message);
    return config;
}

void must_set(struct config *config, const char *pairs)
{
    struct error err;
    if (try_set(config, pairs, true, &err) != STATUS_OK)
        fail_msg("%s: %s", pairs, err.message);
}

static void list_value(void *context, struct slice name, struct slice value)
{
    buffer_printf(context, "%.*s=", SLICE_ARGS(name));
    buffer_append(context, value);
    buffer_append_byte(context, ';');
}

void list_values(const struct config *config, const char *patterns, struct buffer *out)
{
    struct line_words line = split(patterns);
    config_get(config, line.words.items, line.words.count, list_value, out);
    line_words_free(&line);
}

void assert_values(const struct config *config, const char *patterns, const char *expected)
{
    struct buffer listed = {0};
    list_values(config, patterns, &listed);
    assert_slice_equal(buffer_slice(&listed), slice_from_string(expected));
    buffer_free(&listed);
}

void assert_contains(const char *text, const char *part)
{
    if (strstr(text, part) == NULL)
        fail_msg("\"%s\" lacks \"%s\"", text, part);
}
