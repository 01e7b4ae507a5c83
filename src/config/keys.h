/* The sections and keys of the configuration, and how each value is read. */
#ifndef TARRY_CONFIG_KEYS_H
#define TARRY_CONFIG_KEYS_H

#include "config/config.h"

enum section {
    SECTION_AGENT,
    SECTION_BROKER,
    SECTION_PUBLISH,
    SECTION_SPOOL,
    SECTION_COMMANDS,
    /* These have names. */
    SECTION_COMMAND,
    SECTION_SCHEDULE,
};

enum {
    KEYS_MAX = 80,
};

/* Where in a file a value stands. */
struct place {
    struct config *config;
    const char *folder; /* the file's, absolute */
    enum section section;
    void *owner; /* of the section's values: a handler, a schedule or the configuration */
};

/* Both ignore letter case, and name the nearest valid word when they fail. */
bool keys_find_section(struct span word, enum section *section, struct error *error);
bool keys_find(enum section section, const char *name, size_t *key, struct error *error);

/* `value` is as typed, with its quotes and comment. An empty one leaves the default,
 * except for `results`. */
bool keys_set(const struct place *place, size_t key, const char *value, struct error *error);

#endif
