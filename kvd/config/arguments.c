/* The command line, as redis-server takes it. */
#include "kvd/config/load.h"
#include "kvd/config/source.h"

static bool is_flag(const char *argument)
{
    return strncmp(argument, "--", 2) == 0;
}

/* Loads the flag at argv[*next] with its values, and moves past them. */
static enum status load_flag(struct config *config, int argc, char *const *argv, int *next,
                             struct error *err)
{
    const char *flag = argv[(*next)++] + 2;
    struct slice name = slice_of(flag, strcspn(flag, " ="));
    const char *attached = flag + name.size;
    const struct setting *setting = setting_find(name);

    struct line_words split = {0};
    VECTOR(struct slice) words = {0};
    VECTOR_PUSH(&words, name);
    if (attached[0] == ' ' && line_words_split(&split, slice_from_string(attached))) {
        for (size_t i = 0; i < split.words.count; i++) /* "--port 7000" as one argument */
            VECTOR_PUSH(&words, split.words.items[i]);
    } else if (attached[0] != '\0') {
        VECTOR_PUSH(&words, slice_from_string(attached + 1));
    } else if (setting != NULL && !setting->type->is_list && *next < argc) {
        VECTOR_PUSH(&words, slice_from_string(argv[(*next)++])); /* even if it starts with "--" */
    }
    while (*next < argc && !is_flag(argv[*next]))
        VECTOR_PUSH(&words, slice_from_string(argv[(*next)++]));

    enum status st = config_load_flag(config, words.items, words.count, err);
    VECTOR_FREE(&words);
    line_words_free(&split);
    return st;
}

static enum status stray_argument(const char *argument, struct error *err)
{
    struct buffer shown = {0};
    source_append_word(&shown, slice_from_string(argument));
    error_format(err, STATUS_INVALID, "command line: unexpected argument %.*s",
                 SLICE_ARGS(buffer_slice(&shown)));
    err->hint = "Give one config file first, if any, and then flags such as --port 7000.";
    buffer_free(&shown);
    return error_status(err);
}

enum status config_load_arguments(struct config *config, int argc, char *const *argv,
                                  struct error *err)
{
    enum status st = STATUS_OK;
    int next = 1;
    if (next < argc && argv[next][0] != '-')
        st = config_load_file(config, argv[next++], err);

    /* The dash may come before the flags or after them. The flags win either way. */
    if (st == STATUS_OK && next < argc) {
        if (strcmp(argv[next], "-") == 0) {
            next++;
            st = config_load_stdin(config, err);
        } else if (strcmp(argv[argc - 1], "-") == 0) {
            argc--;
            st = config_load_stdin(config, err);
        }
    }

    while (st == STATUS_OK && next < argc)
        st = is_flag(argv[next]) ? load_flag(config, argc, argv, &next, err)
                                 : stray_argument(argv[next], err);
    if (st != STATUS_OK)
        return st;
    if (config->settings.dir[0] != '/')
        return error_set(err, STATUS_INVALID,
                         "the working directory is gone; name a folder with --dir");
    config_settle_save_points(config);
    return STATUS_OK;
}
