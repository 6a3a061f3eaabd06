/* A growable array of any type. A zeroed one is empty.
 *
 *     VECTOR(int) numbers = {0};
 *     VECTOR_PUSH(&numbers, 7);
 *     VECTOR_FREE(&numbers);
 *
 * The macros evaluate `vector` more than once. Growth moves the items. */
#ifndef BASE_VECTOR_H
#define BASE_VECTOR_H

#include "base/alloc.h"

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define VECTOR_ITEM_SIZE(vector) sizeof(__typeof__(*(vector)->items))

#define VECTOR_RESERVE(vector, total) \
    ((vector)->items =                \
         vector_reserve((vector)->items, &(vector)->capacity, (total), VECTOR_ITEM_SIZE(vector)))

#define VECTOR_PUSH(vector, ...)                          \
    do {                                                  \
        VECTOR_RESERVE(vector, (vector)->count + 1);      \
        (vector)->items[(vector)->count] = (__VA_ARGS__); \
        (vector)->count++;                                \
    } while (0)

/* Keeps the order of the rest. */
#define VECTOR_REMOVE(vector, index)                                      \
    do {                                                                  \
        (vector)->count--;                                                \
        memmove((vector)->items + (index), (vector)->items + (index) + 1, \
                ((vector)->count - (index)) * VECTOR_ITEM_SIZE(vector));  \
    } while (0)

#define VECTOR_SORT(vector, compare)                                                    \
    do {                                                                                \
        if ((vector)->count > 1)                                                        \
            qsort((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare); \
    } while (0)

#define VECTOR_FREE(vector)                       \
    do {                                          \
        free((vector)->items);                    \
        (vector)->items = NULL;                   \
        (vector)->count = (vector)->capacity = 0; \
    } while (0)

__attribute__((returns_nonnull)) static inline void *vector_reserve(void *items, size_t *capacity,
                                                                    size_t total, size_t item_size)
{
    if (LIKELY(items != NULL && total <= *capacity))
        return items;
    *capacity = MAX_OF(total, *capacity + *capacity / 2 + 4);
    return xrealloc(items, *capacity * item_size);
}

#endif
