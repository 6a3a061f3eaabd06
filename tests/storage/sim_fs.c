#include "tests/storage/sim_fs.h"

#include <assert.h>
#include <errno.h>

enum {
    SECTOR_SIZE = 512
};

struct sim_node {
    struct buffer bytes;
    struct buffer disk;
    struct buffer dirty; /* a flag for each sector */
    unsigned open_count;
    bool locked;
    bool reachable;
};

struct sim_file {
    struct file file;
    struct sim_node *node;
    enum open_mode mode;
};

static struct sim_fs *sim_of(struct fs *fs)
{
    return CONTAINER_OF(fs, struct sim_fs, fs);
}

static struct sim_node *node_of(struct file *file)
{
    return CONTAINER_OF(file, struct sim_file, file)->node;
}

static bool ends_with(const char *path, const char *suffix)
{
    size_t size = strlen(path);
    return size >= strlen(suffix) && strcmp(path + size - strlen(suffix), suffix) == 0;
}

static bool one_in(struct sim_fs *sim, uint64_t count)
{
    return random_below(&sim->random, count) == 0;
}

/* ---- Faults ---- */

/* Counts a call, and returns the error that it must give, if any. */
static int begin_call(struct sim_fs *sim, const char *path, bool needs_room)
{
    sim->calls++;
    sim->stopped |= sim->calls == sim->stop_at;
    bool fails = sim->fail_at != 0 && sim->calls >= sim->fail_at &&
                 (needs_room || sim->fail_code != ENOSPC) &&
                 (sim->failing_path == NULL || ends_with(path, sim->failing_path));
    if (!sim->stopped && !fails)
        return 0;
    if (!sim->fail_for_good)
        sim->fail_at = 0;
    sim->failures++;
    return sim->stopped ? EIO : sim->fail_code;
}

static bool sync_is_ignored(const struct sim_fs *sim, const char *path)
{
    return sim->ignored_sync != NULL && ends_with(path, sim->ignored_sync);
}

/* ---- Contents ---- */

static void resize(struct buffer *buffer, size_t size)
{
    size_t added = size - MIN_OF(size, buffer->size);
    memset(buffer_extend(buffer, added), 0, added);
    buffer->size = size;
}

static void mark_dirty(struct sim_node *node, size_t from, size_t to)
{
    size_t end = (to + SECTOR_SIZE - 1) / SECTOR_SIZE;
    resize(&node->dirty, MAX_OF(node->dirty.size, end));
    memset(node->dirty.data + from / SECTOR_SIZE, 1, end - from / SECTOR_SIZE);
}

/* Gives the disk's copy this size, and about `percent` of the dirty sectors. The rest are lost. */
static void write_back(struct sim_fs *sim, struct sim_node *node, size_t size, uint64_t percent)
{
    resize(&node->disk, size);
    size_t end = MIN_OF(size, node->bytes.size);
    for (size_t sector = 0; sector < node->dirty.size && sector * SECTOR_SIZE < end; sector++) {
        size_t at = sector * SECTOR_SIZE;
        if (node->dirty.data[sector] != 0 && random_below(&sim->random, 100) < percent)
            memcpy(node->disk.data + at, node->bytes.data + at, MIN_OF(end - at, SECTOR_SIZE));
    }
    node->dirty.size = 0;
}

static size_t size_after_power_cut(struct sim_fs *sim, const struct sim_node *node)
{
    size_t synced = node->disk.size;
    if (one_in(sim, 3))
        return synced;
    if (node->bytes.size <= synced || one_in(sim, 2))
        return node->bytes.size;
    size_t torn = synced + random_below(&sim->random, node->bytes.size - synced);
    return torn < SECTOR_SIZE ? synced : torn;
}

static void cut_power_of(struct sim_fs *sim, struct sim_node *node)
{
    static const unsigned percents[] = {0, 50, 90, 100};
    size_t size = size_after_power_cut(sim, node);
    write_back(sim, node, size, percents[random_below(&sim->random, COUNT_OF(percents))]);
    node->bytes.size = 0;
    buffer_append(&node->bytes, buffer_slice(&node->disk));
}

/* ---- Names ---- */

static struct sim_node *look_up(const sim_names *names, const char *path)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i].path, path) == 0)
            return names->items[i].node;
    }
    return NULL;
}

static void unname(sim_names *names, const char *path)
{
    for (size_t i = 0; path != NULL && i < names->count; i++) {
        if (strcmp(names->items[i].path, path) == 0) {
            free(names->items[i].path);
            VECTOR_REMOVE(names, i);
            return;
        }
    }
}

static void clear_names(sim_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i].path);
    VECTOR_FREE(names);
}

static void apply_renaming(sim_names *names, const struct sim_renaming *renaming)
{
    unname(names, renaming->from);
    unname(names, renaming->to);
    if (renaming->to != NULL)
        VECTOR_PUSH(names, (struct sim_name){xstrdup(renaming->to), renaming->node});
}

static void rename_node(struct sim_fs *sim, const char *from, const char *to, struct sim_node *node)
{
    struct sim_renaming renaming = {from != NULL ? xstrdup(from) : NULL,
                                    to != NULL ? xstrdup(to) : NULL, node};
    apply_renaming(&sim->names, &renaming);
    VECTOR_PUSH(&sim->unsynced, renaming);
}

static struct sim_node *create_node(struct sim_fs *sim, const char *path)
{
    struct sim_node *node = xcalloc(1, sizeof *node);
    VECTOR_PUSH(&sim->nodes, node);
    rename_node(sim, NULL, path, node);
    return node;
}

static bool is_in_folder(const char *path, const char *folder)
{
    const char *slash = strrchr(path, '/');
    struct slice parent = slash != NULL ? slice_of(path, (size_t)(slash - path)) : SLICE(".");
    return slice_equal(parent, slice_from_string(folder));
}

static void end_renaming(struct sim_fs *sim, struct sim_renaming *renaming, bool reaches_disk)
{
    if (reaches_disk)
        apply_renaming(&sim->synced_names, renaming);
    free(renaming->from);
    free(renaming->to);
}

static void free_unreachable_nodes(struct sim_fs *sim)
{
    for (size_t i = 0; i < sim->names.count; i++)
        sim->names.items[i].node->reachable = true;
    for (size_t i = 0; i < sim->synced_names.count; i++)
        sim->synced_names.items[i].node->reachable = true;
    for (size_t i = 0; i < sim->unsynced.count; i++)
        sim->unsynced.items[i].node->reachable = true;
    size_t kept = 0;
    for (size_t i = 0; i < sim->nodes.count; i++) {
        struct sim_node *node = sim->nodes.items[i];
        if (node->reachable || node->open_count > 0) {
            node->reachable = false;
            sim->nodes.items[kept++] = node;
            continue;
        }
        buffer_free(&node->bytes);
        buffer_free(&node->disk);
        buffer_free(&node->dirty);
        free(node);
    }
    sim->nodes.count = kept;
}

static bool has_synced_folder(const struct sim_fs *sim, const char *path)
{
    for (size_t i = 0; i < sim->synced_names.count; i++) {
        if (is_in_folder(path, sim->synced_names.items[i].path))
            return true;
    }
    return is_in_folder(path, sim->root);
}

static void cut_power(struct sim_fs *sim)
{
    uint64_t percent = 50 * random_below(&sim->random, 3);
    for (size_t i = 0; i < sim->unsynced.count; i++)
        end_renaming(sim, &sim->unsynced.items[i], random_below(&sim->random, 100) < percent);
    sim->unsynced.count = 0;
    for (size_t i = sim->synced_names.count; i-- > 0;) {
        if (!has_synced_folder(sim, sim->synced_names.items[i].path))
            unname(&sim->synced_names, sim->synced_names.items[i].path);
    }
    clear_names(&sim->names);
    for (size_t i = 0; i < sim->synced_names.count; i++) {
        const struct sim_name *name = &sim->synced_names.items[i];
        VECTOR_PUSH(&sim->names, (struct sim_name){xstrdup(name->path), name->node});
    }
    free_unreachable_nodes(sim);
    for (size_t i = 0; i < sim->nodes.count; i++)
        cut_power_of(sim, sim->nodes.items[i]);
}

/* ---- The operations ---- */

static int sim_open(struct fs *fs, const char *path, enum open_mode mode, struct file **out)
{
    struct sim_fs *sim = sim_of(fs);
    int code = begin_call(sim, path, mode == OPEN_CREATE);
    if (code != 0)
        return code;
    struct sim_node *node = look_up(&sim->names, path);
    if (node == NULL && (mode == OPEN_READ || mode == OPEN_UPDATE))
        return ENOENT;
    if (node == NULL)
        node = create_node(sim, path);
    if (mode == OPEN_LOCK && node->locked)
        return EWOULDBLOCK;
    if (mode == OPEN_CREATE)
        node->bytes.size = 0;
    node->locked |= mode == OPEN_LOCK;
    node->open_count++;

    struct sim_file *file = xmalloc(sizeof *file);
    *file = (struct sim_file){{.fs = fs, .path = xstrdup(path), .descriptor = -1}, node, mode};
    *out = &file->file;
    return 0;
}

/* Removes the file if `to` is NULL. */
static int sim_rename(struct fs *fs, const char *from, const char *to)
{
    struct sim_fs *sim = sim_of(fs);
    int code = begin_call(sim, from, to != NULL);
    if (code != 0)
        return code;
    struct sim_node *node = look_up(&sim->names, from);
    if (node == NULL)
        return ENOENT;
    rename_node(sim, from, to, node);
    return 0;
}

static int sim_remove(struct fs *fs, const char *path)
{
    return sim_rename(fs, path, NULL);
}

static int sim_make_folder(struct fs *fs, const char *path)
{
    struct sim_fs *sim = sim_of(fs);
    int code = begin_call(sim, path, true);
    if (code != 0)
        return code;
    if (look_up(&sim->names, path) != NULL)
        return EEXIST;
    create_node(sim, path);
    return 0;
}

static int sim_sync_folder(struct fs *fs, const char *path)
{
    struct sim_fs *sim = sim_of(fs);
    int code = begin_call(sim, path, true);
    if (code != 0 || sync_is_ignored(sim, path))
        return code;
    size_t kept = 0;
    for (size_t i = 0; i < sim->unsynced.count; i++) {
        struct sim_renaming *renaming = &sim->unsynced.items[i];
        if (is_in_folder(renaming->to != NULL ? renaming->to : renaming->from, path))
            end_renaming(sim, renaming, true);
        else
            sim->unsynced.items[kept++] = *renaming;
    }
    sim->unsynced.count = kept;
    free_unreachable_nodes(sim);
    return 0;
}

static int sim_list_folder(struct fs *fs, const char *path, name_visitor visit, void *context)
{
    struct sim_fs *sim = sim_of(fs);
    int code = begin_call(sim, path, false);
    for (size_t i = 0; code == 0 && i < sim->names.count; i++) {
        if (is_in_folder(sim->names.items[i].path, path))
            visit(context, sim->names.items[i].path + strlen(path) + 1);
    }
    return code;
}

static int sim_space(struct fs *fs, const char *path, struct disk_space *space)
{
    *space = (struct disk_space){.free = GIB - sim_of(fs)->taken_by_others, .total = 2 * GIB};
    return begin_call(sim_of(fs), path, false);
}

static int sim_read(struct file *file, uint64_t offset, char *into, size_t size,
                    enum read_mode mode, size_t *got)
{
    struct sim_fs *sim = sim_of(file->fs);
    int code = begin_call(sim, file->path, false);
    if (code != 0)
        return code;
    if (mode == READ_CACHED && random_below(&sim->random, 100) < sim->uncached_percent)
        return EAGAIN;
    struct slice all = buffer_slice(&node_of(file)->bytes);
    struct slice wanted = slice_head(slice_after(all, MIN_OF(offset, all.size)), size);
    slice_copy(into, wanted);
    *got = wanted.size;
    return 0;
}

static int sim_write(struct file *file, uint64_t offset, struct slice bytes)
{
    struct sim_fs *sim = sim_of(file->fs);
    struct sim_node *node = node_of(file);
    bool was_stopped = sim->stopped;
    int code = begin_call(sim, file->path, true);
    if (code != 0) {
        /* It may have got as far as the start of any sector. */
        uint64_t end = offset + random_below(&sim->random, bytes.size + 1);
        end -= end % SECTOR_SIZE;
        if (was_stopped || end <= offset)
            return code;
        bytes.size = end - offset;
    }
    resize(&node->bytes, MAX_OF(node->bytes.size, offset + bytes.size));
    slice_copy(node->bytes.data + offset, bytes);
    mark_dirty(node, offset, offset + bytes.size);
    return code;
}

static int sim_sync(struct file *file)
{
    struct sim_fs *sim = sim_of(file->fs);
    struct sim_node *node = node_of(file);
    int code = begin_call(sim, file->path, true);
    if (sim->stopped || sync_is_ignored(sim, file->path))
        return code;
    if (code == 0)
        write_back(sim, node, node->bytes.size, 100);
    else
        write_back(sim, node, node->disk.size, 50);
    return code;
}

static int sim_truncate(struct file *file, uint64_t size)
{
    int code = begin_call(sim_of(file->fs), file->path, false);
    if (code == 0)
        resize(&node_of(file)->bytes, size);
    return code;
}

static int sim_size(struct file *file, uint64_t *size)
{
    *size = node_of(file)->bytes.size;
    return begin_call(sim_of(file->fs), file->path, false);
}

static void sim_close(struct file *file)
{
    struct sim_file *open = CONTAINER_OF(file, struct sim_file, file);
    open->node->open_count--;
    if (open->mode == OPEN_LOCK)
        open->node->locked = false;
    free(file->path);
    free(open);
}

/* ---- For the test ---- */

void sim_fs_init(struct sim_fs *sim, uint64_t seed)
{
    *sim = (struct sim_fs){.root = ".", .random = {seed}, .fail_code = EIO};
    sim->fs = (struct fs){
        .open = sim_open,
        .remove = sim_remove,
        .rename = sim_rename,
        .make_folder = sim_make_folder,
        .sync_folder = sim_sync_folder,
        .list_folder = sim_list_folder,
        .space = sim_space,
        .read = sim_read,
        .write = sim_write,
        .sync = sim_sync,
        .truncate = sim_truncate,
        .size = sim_size,
        .close = sim_close,
    };
}

void sim_fs_restart(struct sim_fs *sim, bool power_cut)
{
    for (size_t i = 0; i < sim->nodes.count; i++)
        assert(sim->nodes.items[i]->open_count == 0);
    sim->stopped = false;
    sim->stop_at = sim->fail_at = 0;
    if (power_cut)
        cut_power(sim);
}

void sim_fs_destroy(struct sim_fs *sim)
{
    sim_fs_restart(sim, true);
    clear_names(&sim->names);
    clear_names(&sim->synced_names);
    free_unreachable_nodes(sim);
    VECTOR_FREE(&sim->unsynced);
    VECTOR_FREE(&sim->nodes);
}

struct buffer *sim_fs_contents(struct sim_fs *sim, const char *path)
{
    struct sim_node *node = look_up(&sim->names, path);
    return node != NULL ? &node->bytes : NULL;
}

size_t sim_fs_count(const struct sim_fs *sim, const char *suffix)
{
    size_t count = 0;
    for (size_t i = 0; i < sim->names.count; i++)
        count += ends_with(sim->names.items[i].path, suffix);
    return count;
}

const char *sim_fs_find(const struct sim_fs *sim, const char *suffix)
{
    for (size_t i = 0; i < sim->names.count; i++) {
        if (ends_with(sim->names.items[i].path, suffix))
            return sim->names.items[i].path;
    }
    return NULL;
}
