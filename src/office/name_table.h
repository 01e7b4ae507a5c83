/* Finds records by name, such as one for each device of a fleet. A record is a structure that
 * starts with a `struct span`, its name. */
#ifndef TARRY_OFFICE_NAME_TABLE_H
#define TARRY_OFFICE_NAME_TABLE_H

#include "base/buffer.h"

/* To start, set `record_bytes` and zero the rest. */
struct name_table {
    size_t record_bytes;
    void *tree;
    struct buffer order; /* a pointer to each record */
};

/* Returns NULL if there is no such record. */
void *name_table_find(const struct name_table *table, struct span name);
/* Adds a zeroed record with a copy of the name, unless there is one. Returns NULL if there is no
 * memory. */
void *name_table_add(struct name_table *table, struct span name);

size_t name_table_count(const struct name_table *table);
/* The records are in the order in which they were added, until they are sorted by name. */
void *name_table_at(const struct name_table *table, size_t index);
void name_table_sort(struct name_table *table);
void name_table_free(struct name_table *table);

#endif
