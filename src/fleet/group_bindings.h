/* Describes the bindings that bring a group's commands to one of its devices.
 *
 * AMQP cannot list bindings, so a binding that is no longer wanted cannot be found. But deleting an
 * exchange removes all of its bindings. So each device has an exchange for its groups alone, which
 * is replaced as a whole. */
#ifndef TARRY_FLEET_GROUP_BINDINGS_H
#define TARRY_FLEET_GROUP_BINDINGS_H

#include "config/config.h"
#include "delay/declaration.h"

/* These follow the name of the command queue. The second exchange stands in for the first while
 * that is replaced. */
#define GROUPS_SUFFIX ":groups"
#define NEW_GROUPS_SUFFIX ":groups.new"

struct name group_bindings_exchange(const struct config *device, const char *suffix);
/* `groups` has a name on each line. With none, it declares nothing. */
void group_bindings_declare(const struct config *device, const char *groups, const char *exchange,
                            bool has_cancel_queue, struct declarer declarer);

#endif
