#include "kvd/snapshot/aof_files.h"

#include "kvd/config/settings.h"
#include "kvd/snapshot/file_stream.h"
#include "kvd/snapshot/provenance.h"
#include "resp/words.h"

#define LARGEST_MANIFEST (16 * MIB)

/* A line of the manifest is pairs of words, as in "file appendonly.aof.1.base.rdb seq 1 type b". */
struct listing {
    struct slice name;
    struct slice type; /* b: the base; i: an increment; h: history, which is out of use */
};

static bool parse_listing(struct slice line, struct buffer *words, struct listing *listing)
{
    *listing = (struct listing){0};
    words->size = 0;
    struct slice key;
    enum word_outcome outcome;
    while ((outcome = words_next(&line, words, &key)) == WORD_FOUND) {
        struct slice value;
        if (words_next(&line, words, &value) != WORD_FOUND)
            return false;
        if (slice_is(key, "file"))
            listing->name = value;
        else if (slice_is(key, "type"))
            listing->type = value;
    }
    struct slice name = listing->name;
    return outcome == WORD_END && name.size > 0 && memchr(name.data, '/', name.size) == NULL &&
           (slice_is(listing->type, "b") || slice_is(listing->type, "i") ||
            slice_is(listing->type, "h"));
}

static enum status open_listed(struct aof_files *aof, struct fs *fs, const char *folder,
                               struct slice name, struct error *err)
{
    char *path = xasprintf("%s/%.*s", folder, SLICE_ARGS(name));
    struct file *file;
    enum status st = file_open_if_present(fs, path, &file, err);
    if (st == STATUS_OK && file == NULL)
        st = error_set(err, STATUS_DAMAGED, "it lists \"%s\", which is missing", path);
    if (st == STATUS_OK)
        VECTOR_PUSH(&aof->files, file);
    free(path);
    return st;
}

static struct slice take_line(struct slice *text)
{
    const char *end = memchr(text->data, '\n', text->size);
    struct slice line = slice_head(*text, end != NULL ? (size_t)(end - text->data) : text->size);
    *text = slice_after(*text, line.size + (end != NULL));
    return line;
}

static enum status open_all_of_type(struct aof_files *aof, struct fs *fs, const char *folder,
                                    struct slice manifest, const char *type, struct error *err)
{
    struct buffer words = {0};
    enum status st = STATUS_OK;
    for (size_t number = 1; manifest.size > 0 && st == STATUS_OK; number++) {
        struct slice line = take_line(&manifest);
        struct listing listing;
        if (line.size == 0 || line.data[0] == '#')
            continue;
        if (!parse_listing(line, &words, &listing))
            st = error_set(err, STATUS_DAMAGED, "line %zu does not describe a file", number);
        else if (slice_is(listing.type, type))
            st = open_listed(aof, fs, folder, listing.name, err);
    }
    buffer_free(&words);
    return st;
}

static enum status follow_manifest(struct aof_files *aof, struct file *manifest, const char *folder,
                                   struct error *err)
{
    uint64_t size;
    enum status st = file_size(manifest, &size, err);
    if (st != STATUS_OK)
        return st;
    if (size > LARGEST_MANIFEST)
        return error_set(err, STATUS_DAMAGED, "it is too large to be one");
    struct buffer text = {0};
    st = file_read(manifest, 0, buffer_extend(&text, size), size, READ_BLOCKING, err);
    if (st == STATUS_OK)
        st = open_all_of_type(aof, manifest->fs, folder, buffer_slice(&text), "b", err);
    if (st == STATUS_OK && aof->files.count > 1)
        st = error_set(err, STATUS_DAMAGED, "it lists more than one base file");
    if (st == STATUS_OK)
        st = open_all_of_type(aof, manifest->fs, folder, buffer_slice(&text), "i", err);
    if (st == STATUS_OK && aof->files.count == 0)
        st = error_set(err, STATUS_DAMAGED, "it lists no file");
    buffer_free(&text);
    return st;
}

static enum status open_multi_part(struct aof_files *aof, struct fs *fs,
                                   const struct settings *settings, struct error *err)
{
    char *folder = xasprintf("%s/%s", settings->dir, settings->appenddirname);
    char *path = xasprintf("%s/%s.manifest", folder, settings->appendfilename);
    struct file *manifest;
    enum status st = file_open_if_present(fs, path, &manifest, err);
    if (st == STATUS_OK && manifest != NULL)
        st = follow_manifest(aof, manifest, folder, err);
    if (st != STATUS_OK)
        error_prefix(err, "could not use the manifest \"%s\"", path);
    file_close(manifest);
    free(path);
    free(folder);
    return st;
}

static enum status open_single(struct aof_files *aof, struct fs *fs,
                               const struct settings *settings, struct error *err)
{
    char *path = xasprintf("%s/%s", settings->dir, settings->appendfilename);
    struct file *file;
    enum status st = file_open_if_present(fs, path, &file, err);
    if (st == STATUS_OK && file != NULL)
        VECTOR_PUSH(&aof->files, file);
    free(path);
    return st;
}

enum status aof_files_open(struct aof_files *aof, struct fs *fs, const struct settings *settings,
                           struct error *err)
{
    enum status st = open_multi_part(aof, fs, settings, err);
    if (st == STATUS_OK && aof->files.count == 0)
        st = open_single(aof, fs, settings, err);
    /* Seeded, because a single file can be a copy of dump.rdb. */
    aof->mark = aof->files.count;
    for (size_t i = 0; i < aof->files.count && st == STATUS_OK; i++)
        st = mark_add_file(aof->files.items[i], &aof->mark, err);
    return st;
}

void aof_files_close(struct aof_files *aof)
{
    for (size_t i = 0; i < aof->files.count; i++)
        file_close(aof->files.items[i]);
    VECTOR_FREE(&aof->files);
}
