/* The groups that this device is in. Their names are routing keys that it takes commands for,
 * besides [commands] keys. `tarry setup` tells them in a message that only an administrator can
 * send, and they are kept in the file `groups` of the state folder. See docs/groups.md. */
#ifndef TARRY_COMMANDS_GROUPS_H
#define TARRY_COMMANDS_GROUPS_H

#include "runtime/trouble_log.h"
#include "uplink/delivery.h"

struct groups {
    int folder;
    struct buffer names; /* one on each line */
    struct trouble_log troubles;
};

void groups_open(struct groups *groups, int folder);
void groups_close(struct groups *groups);

bool groups_include(const struct groups *groups, struct span key);
/* Whether the delivery tells the device its groups. */
bool groups_is_notice(const struct delivery *delivery);
/* Takes the body of such a delivery. Returns whether the groups are durable. */
bool groups_replace(struct groups *groups, struct span names);

#endif
