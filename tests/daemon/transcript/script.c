#include "tests/daemon/transcript/script.h"

#include <ctype.h>

#include "tools/launch/files.h"

/* Takes over `source`, and returns whether it is well formed. */
static bool parse_line(struct line *line, char *source, size_t number)
{
    static const struct {
        const char *sign;
        enum line_kind kind;
    } signs[] = {{">>", LINE_SEND}, {">", LINE_ASK}, {"<", LINE_EXPECT}, {"!", LINE_ACT}};

    for (size_t size = strlen(source); size > 0 && isspace((unsigned char)source[size - 1]);)
        source[--size] = '\0';
    const char *name = source + strspn(source, " \t");
    const char *at = name;
    while (isalnum((unsigned char)*at) || *at == '_')
        at++;
    *line = (struct line){LINE_COMMENT, number, source,
                          xslicedup(slice_of(name, (size_t)(at - name))), ""};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        size_t size = strlen(signs[i].sign);
        if (strncmp(at, signs[i].sign, size) == 0) {
            line->kind = signs[i].kind;
            line->body = at + size + strspn(at + size, " \t");
            return true;
        }
    }
    return *name == '#' || *name == '\0';
}

static char *expectation_like(const struct line *line, const char *pattern)
{
    return xasprintf("%.*s< %s", (int)strcspn(line->source, "<>"), line->source, pattern);
}

static void add_blank_expectations(struct script *script)
{
    for (size_t i = 0; i < script->lines.count; i++) {
        struct line ask = script->lines.items[i];
        size_t next = script_next(script, i);
        if (ask.kind != LINE_ASK ||
            (next < script->lines.count && script->lines.items[next].kind == LINE_EXPECT &&
             strcmp(script->lines.items[next].connection, ask.connection) == 0))
            continue;
        VECTOR_PUSH(&script->lines, ask);
        struct line *blank = &script->lines.items[i + 1];
        memmove(blank + 1, blank, (script->lines.count - i - 2) * sizeof *blank);
        (void)parse_line(blank, expectation_like(&ask, ""), ask.number);
    }
}

/* Of a Markdown page: whether the line is inside a block marked `transcript`. */
static bool is_in_transcript(const char *source, bool *in_block)
{
    if (strncmp(source, "```", 3) != 0)
        return *in_block;
    *in_block = strcmp(source, "```transcript") == 0;
    return false;
}

enum status script_load(struct script *script, const char *path, struct error *err)
{
    *script = (struct script){.path = path};
    struct buffer file = {0};
    enum status status = whole_file_read(path, &file, err);
    char *rest = file.data;
    const char *extension = strrchr(path, '.');
    bool is_page = extension != NULL && strcmp(extension, ".md") == 0;
    bool in_block = false;
    for (size_t number = 1; status == STATUS_OK && rest != NULL && *rest != '\0'; number++) {
        struct line line;
        bool well_formed = parse_line(&line, xstrdup(strsep(&rest, "\n")), number);
        if (is_page && !is_in_transcript(line.source, &in_block))
            line.kind = LINE_COMMENT;
        else if (!well_formed)
            status = error_set(err, STATUS_INVALID, "%s:%zu: a line starts with >, >>, <, ! or #",
                               path, number);
        VECTOR_PUSH(&script->lines, line);
    }
    buffer_free(&file);
    add_blank_expectations(script);
    return status;
}

size_t script_next(const struct script *script, size_t index)
{
    do
        index++;
    while (index < script->lines.count && script->lines.items[index].kind == LINE_COMMENT);
    return index;
}

bool line_is_action(const struct line *line, const char *name)
{
    return line->kind == LINE_ACT && slice_is(slice_of(line->body, strcspn(line->body, " ")), name);
}

bool script_has_action(const struct script *script, const char *name)
{
    for (size_t i = 0; i < script->lines.count; i++) {
        if (line_is_action(&script->lines.items[i], name))
            return true;
    }
    return false;
}

size_t script_block_end(const struct script *script, size_t index)
{
    for (size_t depth = 0; index < script->lines.count; index++) {
        const struct line *line = &script->lines.items[index];
        if (line_is_action(line, "repeat") || line_is_action(line, "kvd-only"))
            depth++;
        else if (line_is_action(line, "end") && --depth == 0)
            break;
    }
    return index;
}

void script_set_expectation(struct script *script, size_t index, const char *pattern)
{
    struct line *line = &script->lines.items[index];
    char *source = expectation_like(line, pattern);
    free(line->source);
    free(line->connection);
    (void)parse_line(line, source, line->number);
    script->changed = true;
}

enum status script_save(const struct script *script, struct error *err)
{
    struct buffer file = {0};
    for (size_t i = 0; i < script->lines.count; i++) {
        const struct line *line = &script->lines.items[i];
        buffer_printf(&file, "%s\n", line->source);
    }
    enum status status = whole_file_write(script->path, buffer_slice(&file), err);
    buffer_free(&file);
    return status;
}

void script_free(struct script *script)
{
    for (size_t i = 0; i < script->lines.count; i++) {
        free(script->lines.items[i].source);
        free(script->lines.items[i].connection);
    }
    VECTOR_FREE(&script->lines);
}
