#include "config/sensor_fields.h"

#include "config/values.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define KEY_WORD "field"

enum {
    /* With a comma for each, all names then fit in a message's header row. */
    MAX_NAME_BYTES = MESSAGE_MAX_PROPERTIES_BYTES / CONFIG_MAX_FIELDS - 1,
};

static const struct value_rule path_rule = {.kind = VALUE_PATH, .is_left_out = !TARRY_WITH_FORMATS};

bool sensor_fields_is_key(const char *key)
{
    return strncasecmp(key, KEY_WORD, strlen(KEY_WORD)) == 0;
}

static bool is_valid_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-.", *at))
            return false;
    return *name && strlen(name) <= MAX_NAME_BYTES;
}

/* Letter case is ignored, as it is in the columns of most databases. */
static bool check_name(const struct schedule *schedule, const char *name, struct error *error)
{
    static const char *const reserved[] = {"time", "uptime_ms", "boot", "device"};
    if (!is_valid_name(name))
        return FAIL(error, ERROR_CONFIG,
                    "a field's name is up to %d ASCII letters, digits, '_', '-' and '.'",
                    MAX_NAME_BYTES);
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcasecmp(name, reserved[i]) == 0)
            return FAIL(error, ERROR_CONFIG, "that name is reserved for what tarry adds itself");
    for (size_t i = 0; i < schedule->field_count; i++)
        if (strcasecmp(name, schedule->fields[i].name) == 0)
            return FAIL(error, ERROR_CONFIG, "the schedule already has a field of that name");
    return true;
}

static bool add_field(const struct place *place, const char *after_word, const char *value,
                      struct error *error)
{
    struct schedule *schedule = place->owner;
    const char *path = NULL;
    if (!values_read(place->config, place->folder, &path_rule, value, &path, error))
        return false;
    if (!TARRY_WITH_FORMATS || !path)
        return true;
    if (*after_word != '.')
        return FAIL(error, ERROR_CONFIG, "a field is written like field.pressure = PATH");
    const char *name = after_word + 1;
    if (!check_name(schedule, name, error))
        return false;
    if (schedule->field_count == CONFIG_MAX_FIELDS)
        return FAIL(error, ERROR_CONFIG, "a schedule has at most %d fields", CONFIG_MAX_FIELDS);

    if (!schedule->fields)
        schedule->fields =
            config_allocate(place->config, CONFIG_MAX_FIELDS * sizeof *schedule->fields);
    schedule->fields[schedule->field_count++] = (struct sensor_field){
        .name = config_printf(place->config, "%s", name),
        .path = path,
    };
    return true;
}

bool sensor_fields_add(const struct place *place, const char *key, const char *value,
                       struct error *error)
{
    if (!add_field(place, key + strlen(KEY_WORD), value, error))
        return FAIL_WITHIN(error, "%.80s", key);
    return true;
}

static size_t find_field(const struct schedule *schedule, const char *name)
{
    size_t index = 0;
    while (index < schedule->field_count && strcasecmp(name, schedule->fields[index].name) != 0)
        index++;
    return index;
}

static bool override_field(const struct place *place, const char *after_word, const char *value,
                           enum key_guard passable, struct error *error)
{
    struct schedule *schedule = place->owner;
    const char *path = NULL;
    if (!values_read(place->config, place->folder, &path_rule, value, &path, error))
        return false;
    size_t index = find_field(schedule, *after_word == '.' ? after_word + 1 : "");
    bool is_known = index < schedule->field_count;
    if (span_is(span_of(path), is_known ? schedule->fields[index].path : ""))
        return true;
    if (passable < GUARD_PROGRAMS)
        return keys_forbid(GUARD_PROGRAMS, error);
    if (!is_known)
        return add_field(place, after_word, value, error);

    struct sensor_field *field = &schedule->fields[index];
    if (path) {
        field->path = path;
    } else {
        schedule->field_count--;
        memmove(field, field + 1, (schedule->field_count - index) * sizeof *field);
    }
    return true;
}

bool sensor_fields_override(const struct place *place, const char *key, const char *value,
                            enum key_guard passable, struct error *error)
{
    if (!override_field(place, key + strlen(KEY_WORD), value, passable, error))
        return FAIL_WITHIN(error, "%.80s", key);
    return true;
}
