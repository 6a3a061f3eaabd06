#include "storage/cache/arena.h"

#include <assert.h>
#include <sys/mman.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

enum {
    SLAB_SIZE = 128 * 1024,
    SPAN_HEADER_SIZE = 64,
    HUGE_PAGE_SIZE = 2 * 1024 * 1024,
    REGION_SIZE = 32 * 1024 * 1024,
    INDEX_PART_CLASS = ARENA_CLASS_COUNT,
};

_Static_assert(sizeof(struct span) <= SPAN_HEADER_SIZE, "objects start after the header");

void arena_init(struct arena *arena)
{
    *arena = (struct arena){0};
    link_init(&arena->ring);
    for (size_t i = 0; i < COUNT_OF(arena->classes); i++)
        link_init(&arena->classes[i].with_room);
}

void arena_destroy(struct arena *arena)
{
    LIST_FOR_EACH (at, &arena->ring) {
        struct span *span = CONTAINER_OF(at, struct span, ring_link);
        if (span->large)
            free(span);
    }
    for (size_t i = 0; i < arena->regions.count; i++) {
        ASAN_UNPOISON_MEMORY_REGION(arena->regions.items[i].start, arena->regions.items[i].size);
        (void)munmap(arena->regions.items[i].start, arena->regions.items[i].size);
    }
    VECTOR_FREE(&arena->regions);
    VECTOR_FREE(&arena->spare_slabs);
    VECTOR_FREE(&arena->holes);
}

/* ---- Slabs from the kernel ---- */

static void add_region(struct arena *arena)
{
    /* The first is small and of ordinary pages, so that a small store stays small. */
    size_t size = arena->regions.count == 0 ? 2 * HUGE_PAGE_SIZE : REGION_SIZE;
    char *mapped = mmap(NULL, size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        out_of_memory(size);
    size_t skipped = -(uintptr_t)mapped % HUGE_PAGE_SIZE;
    char *start = mapped + skipped;
    if (skipped > 0)
        (void)munmap(mapped, skipped);
    (void)munmap(start + size, HUGE_PAGE_SIZE - skipped);

    (void)madvise(start, size, MADV_DONTFORK);
    (void)madvise(start, size, size == REGION_SIZE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    VECTOR_PUSH(&arena->regions, (struct region){.start = start, .size = size});
    arena->untouched = size;
}

static struct region *region_of(struct arena *arena, const char *slab)
{
    struct region *region = arena->regions.items;
    while ((uintptr_t)slab - (uintptr_t)region->start >= region->size)
        region++;
    return region;
}

static char *take_slab(struct arena *arena)
{
    if (arena->spare_slabs.count > 0)
        return arena->spare_slabs.items[--arena->spare_slabs.count];
    if (arena->holes.count > 0) {
        char *slab = arena->holes.items[--arena->holes.count];
        struct region *region = region_of(arena, slab);
        if (--region->holes == 0 && region->size == REGION_SIZE)
            (void)madvise(region->start, region->size, MADV_HUGEPAGE);
        return slab;
    }
    if (arena->untouched == 0)
        add_region(arena);
    const struct region *last = &arena->regions.items[arena->regions.count - 1];
    char *slab = last->start + last->size - arena->untouched;
    arena->untouched -= SLAB_SIZE;
    return slab;
}

size_t arena_resident(const struct arena *arena)
{
    return arena->footprint + arena->spare_slabs.count * SLAB_SIZE;
}

void arena_release(struct arena *arena, size_t limit)
{
    while (arena->spare_slabs.count > 0 && arena_resident(arena) > limit) {
        char *slab = arena->spare_slabs.items[--arena->spare_slabs.count];
        struct region *region = region_of(arena, slab);
        /* Or the kernel would fill the hole again, to make a huge page of its surroundings. */
        if (region->holes++ == 0)
            (void)madvise(region->start, region->size, MADV_NOHUGEPAGE);
        (void)madvise(slab, SLAB_SIZE, MADV_DONTNEED);
        VECTOR_PUSH(&arena->holes, slab);
    }
}

/* ---- Spans ---- */

void *span_object(const struct span *span, uint32_t index)
{
    return (char *)span + SPAN_HEADER_SIZE + index * span->object_size;
}

static size_t span_footprint(const struct span *span)
{
    return span->large ? SPAN_HEADER_SIZE + span->object_size : SLAB_SIZE;
}

/* New spans go just behind the hand, so their rows have a whole turn to prove themselves. */
static void add_span(struct arena *arena, struct span *span)
{
    link_init(&span->room_link);
    link_init(&span->ring_link);
    if (span->size_class != INDEX_PART_CLASS) {
        link_append(&arena->ring, &span->ring_link);
        arena->span_count++;
    }
    arena->footprint += span_footprint(span);
}

static void remove_span(struct arena *arena, struct span *span)
{
    arena->footprint -= span_footprint(span);
    arena->span_count -= link_is_linked(&span->ring_link);
    link_remove(&span->ring_link);
    if (span->large) {
        free(span);
        return;
    }
    arena_set_retiring(arena, span, true);
    ASAN_UNPOISON_MEMORY_REGION(span, SLAB_SIZE);
    VECTOR_PUSH(&arena->spare_slabs, (char *)span);
}

void arena_set_retiring(struct arena *arena, struct span *span, bool retiring)
{
    struct size_class *size_class = &arena->classes[span->size_class];
    size_t places = span->capacity - span->used;
    if (span->retiring == retiring)
        return;
    span->retiring = retiring;
    if (retiring) {
        size_class->free_places -= places;
        link_remove(&span->room_link);
    } else if (places > 0) {
        size_class->free_places += places;
        link_append(&size_class->with_room, &span->room_link);
    }
}

bool arena_can_vacate(const struct arena *arena, const struct span *span)
{
    return !span->large && arena->classes[span->size_class].free_places >= span->capacity;
}

struct span *arena_advance_hand(struct arena *arena)
{
    struct link *first = link_pop(&arena->ring);
    if (first == NULL)
        return NULL;
    link_append(&arena->ring, first);
    return CONTAINER_OF(first, struct span, ring_link);
}

/* ---- Objects ---- */

static void add_slab(struct arena *arena, size_t size_class, size_t object_size)
{
    struct span *span = (struct span *)take_slab(arena);
    *span = (struct span){
        .object_size = object_size,
        .capacity = (uint32_t)((SLAB_SIZE - SPAN_HEADER_SIZE) / object_size),
        .size_class = (uint16_t)size_class,
        .retiring = true,
    };
    add_span(arena, span);
    arena_set_retiring(arena, span, false);
}

static void *allocate_in_class(struct arena *arena, size_t class_index, size_t size)
{
    struct size_class *size_class = &arena->classes[class_index];
    if (UNLIKELY(size_class->free_places == 0))
        add_slab(arena, class_index, size);

    struct span *span = CONTAINER_OF(size_class->with_room.next, struct span, room_link);
    void *object = span->free_places;
    if (object != NULL) {
        memcpy(&span->free_places, object, sizeof span->free_places);
        prefetch(span->free_places);
    } else {
        object = span_object(span, span->carved++);
    }
    size_class->free_places--;
    if (++span->used == span->capacity)
        link_remove(&span->room_link);
    ASAN_UNPOISON_MEMORY_REGION(object, size);
    return object;
}

static void free_in_slab(struct arena *arena, void *object)
{
    struct span *span = (struct span *)((char *)object - (uintptr_t)object % SLAB_SIZE);
    struct size_class *size_class = &arena->classes[span->size_class];
    memcpy(object, &span->free_places, sizeof span->free_places);
    span->free_places = object;
    ASAN_POISON_MEMORY_REGION((char *)object + ARENA_KEPT_BYTES,
                              span->object_size - ARENA_KEPT_BYTES);
    if (!span->retiring) {
        size_class->free_places++;
        if (span->used == span->capacity)
            link_append(&size_class->with_room, &span->room_link);
    }
    if (--span->used == 0)
        remove_span(arena, span);
}

void *arena_allocate(struct arena *arena, unsigned size_class)
{
    size_t size = arena_class_size(size_class);
    assert(size >= ARENA_KEPT_BYTES);
    if (LIKELY(size_class < ARENA_CLASS_COUNT))
        return allocate_in_class(arena, size_class, size);
    struct span *span = xmalloc(SPAN_HEADER_SIZE + size);
    *span =
        (struct span){.object_size = size, .capacity = 1, .carved = 1, .used = 1, .large = true};
    add_span(arena, span);
    return span_object(span, 0);
}

void arena_free(struct arena *arena, void *object, unsigned size_class)
{
    if (LIKELY(size_class < ARENA_CLASS_COUNT))
        free_in_slab(arena, object);
    else
        remove_span(arena, (struct span *)((char *)object - SPAN_HEADER_SIZE));
}

void *arena_allocate_index_part(struct arena *arena)
{
    return allocate_in_class(arena, INDEX_PART_CLASS, ARENA_INDEX_PART_SIZE);
}

void arena_free_index_part(struct arena *arena, void *part)
{
    free_in_slab(arena, part);
}
