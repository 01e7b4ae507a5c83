/* Reads a fleet's device list, which is a file with one device id on each line. */
#ifndef TARRY_FLEET_DEVICE_LIST_H
#define TARRY_FLEET_DEVICE_LIST_H

#include "config/config.h"

/* A zeroed list is empty. */
struct device_list {
    struct buffer text;
    char **ids; /* sorted */
    size_t count;
};

/* Reads the file. It refuses ids that the broker's permissions could not keep apart, such as "a"
 * and "a.b". Call device_list_free() whatever the result. */
bool device_list_load(struct device_list *devices, const char *path, struct error *error);
void device_list_free(struct device_list *devices);

/* Derives one device's configuration from the one that the fleet shares, on which config_identify()
 * must not have been called. Call config_free() on `device` whatever the result. */
bool device_list_configure(const struct config *shared, const char *id, struct config *device,
                           struct error *error);

#endif
