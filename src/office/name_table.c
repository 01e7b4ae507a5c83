#include "office/name_table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_records(const void *left, const void *right)
{
    const struct span *one = left;
    const struct span *other = right;
    size_t size = one->size < other->size ? one->size : other->size;
    int order = size ? memcmp(one->data, other->data, size) : 0;
    return order ? order : (one->size > other->size) - (one->size < other->size);
}

void *name_table_find(const struct name_table *table, struct span name)
{
    void *const *found = tfind(&name, &table->tree, compare_records);
    return found ? *found : NULL;
}

void *name_table_add(struct name_table *table, struct span name)
{
    struct span *record = name_table_find(table, name);
    if (record)
        return record;
    record = calloc(1, table->record_bytes + name.size);
    if (!record)
        return NULL;
    char *copy = (char *)record + table->record_bytes;
    if (name.size)
        memcpy(copy, name.data, name.size);
    *record = (struct span){copy, name.size};
    if (!buffer_room(&table->order, sizeof(void *)) ||
        !tsearch(record, &table->tree, compare_records)) {
        free(record);
        return NULL;
    }
    buffer_add(&table->order, (struct span){(const char *)&record, sizeof(void *)});
    return record;
}

size_t name_table_count(const struct name_table *table)
{
    return table->order.size / sizeof(void *);
}

void *name_table_at(const struct name_table *table, size_t index)
{
    void *record;
    memcpy(&record, table->order.data + index * sizeof record, sizeof record);
    return record;
}

static int compare_pointers(const void *left, const void *right)
{
    return compare_records(*(void *const *)left, *(void *const *)right);
}

void name_table_sort(struct name_table *table)
{
    if (table->order.size)
        qsort(table->order.data, name_table_count(table), sizeof(void *), compare_pointers);
}

void name_table_free(struct name_table *table)
{
    tdestroy(table->tree, free);
    table->tree = NULL;
    buffer_free(&table->order);
}
