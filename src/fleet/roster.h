/* The devices of a fleet: a file with an id on each line. */
#ifndef TARRY_FLEET_ROSTER_H
#define TARRY_FLEET_ROSTER_H

#include "config/config.h"

/* Zeroed, it is empty. */
struct roster {
    struct buffer text;
    char **ids; /* sorted */
    size_t count;
};

/* Refuses ids that could not be kept apart. Call roster_free() whatever the result. */
bool roster_load(struct roster *roster, const char *path, struct error *error);
void roster_free(struct roster *roster);

/* What a device has, given the configuration that all share, which has no id settled. Call
 * config_free() on it whatever the result. */
bool roster_device(const struct config *shared, const char *id, struct config *device,
                   struct error *error);

#endif
