/* The devices of a fleet: a file with an id on each line. */
#ifndef TARRY_FLEET_DEVICE_LIST_H
#define TARRY_FLEET_DEVICE_LIST_H

#include "config/config.h"

/* Zeroed, it is empty. */
struct device_list {
    struct buffer text;
    char **ids; /* sorted */
    size_t count;
};

/* Refuses ids that could not be kept apart. Call device_list_free() whatever the result. */
bool device_list_load(struct device_list *devices, const char *path, struct error *error);
void device_list_free(struct device_list *devices);

/* What a device has, given the configuration that all share, which has no id settled. Call
 * config_free() on it whatever the result. */
bool device_list_configure(const struct config *shared, const char *id, struct config *device,
                           struct error *error);

#endif
