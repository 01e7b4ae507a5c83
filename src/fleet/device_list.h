/* Reads a fleet's list of devices. That is a file with one id on each line, or a CSV file with the
 * columns `id` and `groups`. See docs/groups.md. */
#ifndef TARRY_FLEET_DEVICE_LIST_H
#define TARRY_FLEET_DEVICE_LIST_H

#include "config/config.h"

struct listed_device {
    const char *id;
    const char *groups; /* their names, one on each line */
};

/* A zeroed list is empty. */
struct device_list {
    struct buffer text;
    struct listed_device *items; /* sorted */
    size_t count;
    bool has_groups; /* as a column, even if that is empty */
};

/* Reads the file. It refuses ids that the broker's permissions could not keep apart, such as "a"
 * and "a.b". Call device_list_free() whatever the result. */
bool device_list_load(struct device_list *devices, const char *path, struct error *error);
void device_list_free(struct device_list *devices);

/* Whether `key` is the device's id, or one of its groups. */
bool listed_device_has_key(const struct listed_device *device, struct span key);
/* Whether that is so for any device. */
bool device_list_has_key(const struct device_list *devices, struct span key);

/* Derives one device's configuration from the one that the fleet shares, on which config_identify()
 * must not have been called. Call config_free() on `device` whatever the result. */
bool device_list_configure(const struct config *shared, const char *id, struct config *device,
                           struct error *error);

#endif
