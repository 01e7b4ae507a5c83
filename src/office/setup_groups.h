/* The part of `tarry setup` that puts the devices of a list in their groups. */
#ifndef TARRY_OFFICE_SETUP_GROUPS_H
#define TARRY_OFFICE_SETUP_GROUPS_H

#include "fleet/device_list.h"
#include "office/broker_client.h"

/* Whether that device can be in groups at all. */
bool setup_groups_check(const struct config *device, struct error *error);
/* Tells the device its groups, and replaces the bindings for them. Its queue must exist. */
bool setup_groups_apply(struct broker_client *client, const struct config *device,
                        const char *groups, bool has_cancel_queue, struct error *error);
/* Adds a line for each group, with its size, in which a mistyped name stands out. */
void setup_groups_describe(const struct device_list *devices, struct buffer *out);

#endif
