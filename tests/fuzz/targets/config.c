/* A config file; and each of its lines as a CONFIG SET. What CONFIG GET then shows, CONFIG SET must
 * take back unchanged. */
#include "kvd/config/config.h"

#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kvd/config/source.h"
#include "kvd/config/table.h"
#include "tests/fuzz/target.h"

enum {
    SHORT_INPUT_SIZE = 8
};

static void add_setting(void *context, struct slice name, struct slice value)
{
    const struct setting *setting = setting_find(name);
    if (value.size == 0 || (setting->flags & FLAG_ONLY) != 0 || slice_is(name, "dir"))
        return;
    struct buffer line = {0};
    buffer_printf(&line, "%.*s ", SLICE_ARGS(name));
    source_append_word(&line, value);
    buffer_append_byte(&line, '\n');
    seeds_add(context, buffer_slice(&line));
    buffer_free(&line);
}

static void *add_seeds(seed_list *seeds)
{
    static const char *const texts[] = {
        "\xef\xbb\xbf# A comment\r\n\r\n\tPORT 7000\rbind 127.0.0.1 -::1\ndir .\n",
        "save 900 1\nsave \"60 5\"\nsave ''\nmaxmemory 1gb\nmaxmemory-clients 10%\n",
        "client-output-buffer-limit pubsub 8mb 1mb 30\nnotify-keyspace-events KEA\n",
        "user ada on >\"se\\x63ret\" ~* +@all\nrename-command FLUSHALL \"\"\nrequirepass 'a b'\n",
        "unixsocketperm 770\nlatency-tracking-info-percentiles 50 99.9\ntls-protocols TLSv1.3\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        seeds_add(seeds, slice_from_string(texts[i]));
    struct config *config = config_create();
    config_get(config, &SLICE("*"), 1, add_setting, seeds);
    config_destroy(config);
    return NULL;
}

static void keep_value(void *context, struct slice name, struct slice value)
{
    (void)name;
    buffer_append(context, value);
}

static void set_and_read_back(struct config *config, struct slice name, struct slice value)
{
    struct error err;
    if (config_set(config, (struct slice[]){name, value}, 1, true, &err) != STATUS_OK)
        return;
    struct buffer shown = {0};
    struct buffer again = {0};
    config_get(config, &name, 1, keep_value, &shown);
    enum status st =
        config_set(config, (struct slice[]){name, buffer_slice(&shown)}, 1, true, &err);
    config_get(config, &name, 1, keep_value, &again);
    assert(st == STATUS_OK && slice_equal(buffer_slice(&shown), buffer_slice(&again)));
    buffer_free(&shown);
    buffer_free(&again);
}

/* An `include` would have the fuzzer read the machine's files. And the search for the name nearest
 * to an unknown one is slow, so only short inputs get to it. */
static bool is_fit_to_load(struct slice name, struct slice text)
{
    return !slice_is(name, "include") &&
           (setting_find(name) != NULL || text.size < SHORT_INPUT_SIZE);
}

/* Returns whether all are fit to load. */
static bool set_each_line(struct config *config, struct slice text)
{
    struct line_words line = {0};
    bool fit = true;
    struct slice rest = text;
    for (struct source_line source; source_next_line(&rest, &source);) {
        (void)line_words_split(&line, source.text);
        fit &= line.words.count == 0 || is_fit_to_load(line.words.items[0], text);
        if (line.words.count > 1)
            set_and_read_back(config, line.words.items[0], line.words.items[1]);
    }
    line_words_free(&line);
    return fit;
}

static bool load(struct config *config, struct slice text)
{
    int file = memfd_create("config", MFD_CLOEXEC);
    ssize_t written = write(file, text.data, text.size);
    assert(written == (ssize_t)text.size);
    char name[] = "kvd";
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct error err;
    enum status st = config_load_arguments(config, 2, (char *[]){name, path}, &err);
    (void)close(file);
    return st == STATUS_OK;
}

static bool run(void *context, struct slice input)
{
    (void)context;
    struct config *config = config_create();
    bool accepted = set_each_line(config, input) && load(config, input);
    config_destroy(config);
    return accepted;
}

const struct fuzz_target config_target = {"config", add_seeds, run, NULL};
