#include "storage/version/partition.h"

static bool sorts_after(const struct partition *a, const struct partition *b)
{
    if (a->table != b->table)
        return a->table > b->table;
    return slice_compare(buffer_slice(&a->prefix), buffer_slice(&b->prefix)) > 0;
}

struct partition *partitions_add(partition_list *list, const struct partition *partition)
{
    struct partition copy = *partition;
    copy.name = copy.prefix = (struct buffer){0};
    buffer_append(&copy.name, buffer_slice(&partition->name));
    buffer_append(&copy.prefix, buffer_slice(&partition->prefix));

    VECTOR_RESERVE(list, list->count + 1);
    size_t at = list->count++;
    for (; at > 0 && sorts_after(&list->items[at - 1], &copy); at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = copy;
    return &list->items[at];
}

void partitions_add_all(partition_list *list, const partition_list *others)
{
    for (size_t i = 0; i < others->count; i++)
        partitions_add(list, &others->items[i]);
}

void partitions_remove(partition_list *list, size_t index)
{
    buffer_free(&list->items[index].name);
    buffer_free(&list->items[index].prefix);
    VECTOR_REMOVE(list, index);
}

void partitions_free(partition_list *list)
{
    while (list->count > 0)
        partitions_remove(list, list->count - 1);
    VECTOR_FREE(list);
}

struct partition *partitions_find(const partition_list *list, uint32_t table, struct slice prefix)
{
    for (size_t i = 0; i < list->count; i++) {
        struct partition *partition = &list->items[i];
        if (partition->table == table && slice_equal(buffer_slice(&partition->prefix), prefix))
            return partition;
    }
    return NULL;
}

struct partition *partitions_find_id(const partition_list *list, uint32_t table, uint32_t id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].table == table && list->items[i].id == id)
            return &list->items[i];
    }
    return NULL;
}
