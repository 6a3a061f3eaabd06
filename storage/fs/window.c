#include "storage/fs/window.h"

void window_move(struct window *window, struct file *file, uint64_t end)
{
    window->file = file;
    window->end = end;
    window->bytes.size = 0;
}

static enum status refill(struct window *window, struct extent wanted, struct error *err)
{
    uint64_t left = window->end > wanted.offset ? window->end - wanted.offset : 0;
    size_t size = MAX_OF(wanted.size, MIN_OF(window->read_ahead, left));
    window->last_read = (struct extent){wanted.offset, size};
    window->bytes.size = 0;
    if (window->tally != NULL) {
        window->tally->reads++;
        window->tally->bytes += size;
    }
    enum status st = file_read(window->file, wanted.offset, buffer_reserve(&window->bytes, size),
                               size, window->mode, err);
    if (st == STATUS_OK)
        window->bytes.size = size;
    return st;
}

enum status window_read(struct window *window, struct extent wanted, struct slice *bytes,
                        struct error *err)
{
    uint64_t start = window->last_read.offset;
    if (window->bytes.size == 0 || wanted.offset < start ||
        wanted.offset + wanted.size > start + window->bytes.size) {
        enum status st = refill(window, wanted, err);
        if (st != STATUS_OK)
            return st;
        start = wanted.offset;
    }
    *bytes = slice_of(window->bytes.data + (wanted.offset - start), wanted.size);
    return STATUS_OK;
}

void window_free(struct window *window)
{
    buffer_free(&window->bytes);
}
