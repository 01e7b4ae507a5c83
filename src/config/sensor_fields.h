/* Reads the lines `field.NAME = PATH` of a schedule. They are not in the table of keys, since the
 * user chooses their names. */
#ifndef TARRY_CONFIG_SENSOR_FIELDS_H
#define TARRY_CONFIG_SENSOR_FIELDS_H

#include "config/keys.h"

/* Whether the key is meant as a field, even if it is not written correctly. */
bool sensor_fields_is_key(const char *key);
/* Adds a field to the schedule that owns the place. `value` is as it was typed. */
bool sensor_fields_add(const struct place *place, const char *key, const char *value,
                       struct error *error);
/* The same for a pushed line, as keys_override() does it. An empty value removes the field. */
bool sensor_fields_override(const struct place *place, const char *key, const char *value,
                            enum key_guard passable, struct error *error);

#endif
