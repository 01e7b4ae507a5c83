/* The table of the configuration's sections and keys. It says what each key accepts, and which
 * field holds its value. The top of keys.c says how to add a key. */
#ifndef TARRY_CONFIG_KEYS_H
#define TARRY_CONFIG_KEYS_H

#include "config/config.h"

enum section {
    SECTION_AGENT,
    SECTION_BROKER,
    SECTION_PUBLISH,
    SECTION_SPOOL,
    SECTION_COMMANDS,
    SECTION_OFFICE,
    SECTION_COMMAND,  /* [command NAME] */
    SECTION_SCHEDULE, /* [schedule NAME] */
    SECTION_COUNT,
};

enum {
    KEYS_MAX = 96,
};

/* Where in a file a value stands. */
struct place {
    struct config *config;
    const char *folder; /* the absolute path of the file's folder */
    enum section section;
    void *owner; /* what holds the section's values: a handler, a schedule or the configuration */
    const void *defaults; /* the same structure with its defaults. Only pushed settings need it */
};

/* These look a name up, and ignore letter case. If an unknown name is a likely typo, the error
 * suggests the right one. `*key` receives an index below KEYS_MAX. */
bool keys_find_section(struct span word, enum section *section, struct error *error);
bool keys_find(enum section section, const char *name, size_t *key, struct error *error);

/* Stores a key's value. `value` is as it was typed, with its quotes and its comment. An empty value
 * leaves the default, except for [commands] results. */
bool keys_set(const struct place *place, size_t key, const char *value, struct error *error);

/* Who may change a key's value. */
enum key_guard {
    GUARD_NONE,
    GUARD_PROGRAMS, /* a push, but only with managed_programs */
    GUARD_LOCAL,    /* only the device's own file */
};

/* Stores a pushed value, for which an empty one means the default. If that would change a key whose
 * guard is above `passable`, it leaves the key alone, and the error is ERROR_FORBIDDEN. */
bool keys_override(const struct place *place, size_t key, const char *value,
                   enum key_guard passable, struct error *error);
/* Fills in that error. */
bool keys_forbid(enum key_guard guard, struct error *error);

#endif
