/* Builds a definitions file, the JSON document from which RabbitMQ imports exchanges, queues,
 * policies and permissions. See docs/fleet.md. */
#ifndef TARRY_FLEET_DEFINITIONS_H
#define TARRY_FLEET_DEFINITIONS_H

#include "config/config.h"
#include "delay/topology.h"

enum definitions_list {
    DEFINED_POLICIES,
    DEFINED_EXCHANGES,
    DEFINED_QUEUES,
    DEFINED_BINDINGS,
    DEFINED_PERMISSIONS,
    DEFINED_TOPIC_PERMISSIONS,
    DEFINED_LIST_COUNT,
};

/* To start a document, set the virtual host and zero the rest. */
struct definitions {
    const char *vhost;
    struct buffer lists[DEFINED_LIST_COUNT];
};

/* Returns a declarer that adds each declaration. */
struct declarer definitions_declarer(struct definitions *definitions);
void definitions_add_topology(struct definitions *definitions, const struct topology *topology);
/* Adds the policy that shields the queues that `pattern` matches. See fleet/shield.h. */
void definitions_add_shield(struct definitions *definitions, struct span pattern);
/* Adds the least permissions that a device needs. Its broker user has the device's id as its
 * name. */
void definitions_add_permissions(struct definitions *definitions, const struct config *device);
/* Adds the least permissions with which that user can command the fleet and watch it. */
void definitions_add_operator(struct definitions *definitions, const struct config *config,
                              struct span user);
/* Adds the whole document to `out`, and frees the lists. */
void definitions_finish(struct definitions *definitions, struct buffer *out);

#endif
