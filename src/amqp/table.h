/* Entries of AMQP's field tables. They point at what they are made from. */
#ifndef TARRY_AMQP_TABLE_H
#define TARRY_AMQP_TABLE_H

#include "amqp/frames.h"

amqp_table_entry_t table_text(struct span name, struct span text);
amqp_table_entry_t table_number(struct span name, int64_t number);
amqp_table_entry_t table_flag(const char *name);

/* `properties` may be NULL. Returns NULL if there is no such header. */
const amqp_field_value_t *table_find_header(const amqp_basic_properties_t *properties,
                                            const char *name);
/* Reads an integer of any width, a flag, or decimal digits. Returns false for anything else. */
bool table_to_integer(const amqp_field_value_t *value, int64_t *number);
/* The same, but anything else, NULL, or less than 0, is -1. */
int64_t table_to_number(const amqp_field_value_t *value);

#endif
