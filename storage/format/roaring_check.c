#include "storage/format/roaring_check.h"

#include "base/codec.h"

enum {
    COOKIE_WITHOUT_RUNS = 12346,
    COOKIE_WITH_RUNS = 12347,
    FEWEST_WITH_OFFSETS = 4, /* containers, where some may be runs */
    CONTAINER_SPAN = 65536,
    LARGEST_ARRAY = 4096,
};

/* These take a container, and return how many values it has; or 0 if they are out of order. */

static uint32_t take_array(struct decoder *in, uint32_t count)
{
    struct slice values = decode_bytes(in, 2 * (size_t)count);
    for (size_t at = 2; at < values.size; at += 2) {
        if (load_le16(values.data + at) <= load_le16(values.data + at - 2))
            return 0;
    }
    return count;
}

static uint32_t take_bitset(struct decoder *in)
{
    uint32_t count = 0;
    for (size_t word = 0; word < CONTAINER_SPAN / 64; word++)
        count += (uint32_t)__builtin_popcountll(decode_u64(in));
    return count;
}

static uint32_t take_runs(struct decoder *in)
{
    struct slice run_count = decode_bytes(in, 2);
    uint32_t count = 0;
    uint32_t end = 0;
    for (uint32_t left = in->failed ? 0 : load_le16(run_count.data); left > 0; left--) {
        uint32_t run = decode_u32(in);
        uint32_t first = run & UINT16_MAX;
        uint32_t length = (run >> 16) + 1;
        if (first < end || first + length > CONTAINER_SPAN)
            return 0;
        end = first + length;
        count += length;
    }
    return count;
}

bool roaring_bytes_are_sound(struct slice bytes)
{
    struct decoder in = {.rest = bytes};
    uint32_t cookie = decode_u32(&in);
    bool has_runs = (cookie & UINT16_MAX) == COOKIE_WITH_RUNS;
    if (!has_runs && cookie != COOKIE_WITHOUT_RUNS)
        return false;
    size_t containers = has_runs ? (cookie >> 16) + 1 : decode_u32(&in);
    struct slice run_flags = decode_bytes(&in, has_runs ? (containers + 7) / 8 : 0);
    struct slice heads = decode_bytes(&in, 4 * containers);
    if (!has_runs || containers >= FEWEST_WITH_OFFSETS)
        (void)decode_bytes(&in, 4 * containers); /* CRoaring does not use the offsets */

    for (size_t i = 0; i < containers && !in.failed; i++) {
        const char *head = heads.data + 4 * i;
        uint32_t declared = load_le16(head + 2) + 1U;
        bool is_runs = has_runs && ((uint8_t)run_flags.data[i / 8] >> (i % 8) & 1) != 0;
        uint32_t count = is_runs                     ? take_runs(&in)
                         : declared <= LARGEST_ARRAY ? take_array(&in, declared)
                                                     : take_bitset(&in);
        if (count != declared || (i > 0 && load_le16(head) <= load_le16(head - 4)))
            return false;
    }
    return decoder_finished(&in);
}
