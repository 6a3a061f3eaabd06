#include "kvd/keyspace/usage.h"

#include "base/alloc.h"

enum {
    FEWEST_BITS = 12,
    SLOTS_PER_KEY = 4,
    TICK_BITS = 8,          /* the clock ticks 2^8 times in as many uses as there are slots */
    USES_PER_DECAY_STEP = 4 /* each step halves one slot's count */
};

/* By the top bits, so that a slot splits into two neighbours when the sketch grows. */
static uint16_t *slot_of(const struct usage *usage, struct digest digest)
{
    return &usage->slots[digest.high >> (64 - usage->bits)];
}

static void double_slots(struct usage *usage)
{
    size_t count = (size_t)1 << usage->bits++;
    usage->slots = xrealloc(usage->slots, 2 * count * sizeof *usage->slots);
    for (size_t i = count; i-- > 0;)
        usage->slots[2 * i] = usage->slots[2 * i + 1] = usage->slots[i];
}

void usage_prepare(struct usage *usage, enum usage_kind kind, uint64_t key_count, size_t max_bytes)
{
    if (kind != usage->kind)
        usage_free(usage);
    if (kind == USAGE_NONE)
        return;
    if (usage->slots == NULL)
        *usage = (struct usage){
            .kind = kind,
            .slots = xcalloc((size_t)1 << FEWEST_BITS, sizeof *usage->slots),
            .bits = FEWEST_BITS,
        };
    while (((uint64_t)1 << usage->bits) < key_count * SLOTS_PER_KEY &&
           sizeof *usage->slots << (usage->bits + 1) <= max_bytes)
        double_slots(usage);
}

void usage_free(struct usage *usage)
{
    free(usage->slots);
    *usage = (struct usage){0};
}

void usage_note(struct usage *usage, struct digest digest)
{
    uint16_t *slot = slot_of(usage, digest);
    uint64_t slot_count = (uint64_t)1 << usage->bits;
    usage->uses++;
    if (usage->kind != USAGE_FREQUENCY) {
        usage->clock += usage->uses % (slot_count >> TICK_BITS) == 0;
        *slot = usage->clock;
        return;
    }
    *slot += *slot < UINT16_MAX;
    if (usage->uses % USES_PER_DECAY_STEP == 0)
        usage->slots[usage->uses / USES_PER_DECAY_STEP % slot_count] /= 2;
}

int64_t usage_worth(const struct usage *usage, struct digest digest)
{
    uint16_t slot = *slot_of(usage, digest);
    return usage->kind == USAGE_FREQUENCY ? slot : -(int64_t)(uint16_t)(usage->clock - slot);
}
