/* RabbitMQ's definitions JSON, piece by piece. See docs/fleet.md. */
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

/* Set the virtual host, and zero the rest. */
struct definitions {
    const char *vhost;
    struct buffer lists[DEFINED_LIST_COUNT];
};

void definitions_add_topology(struct definitions *definitions, const struct topology *topology);
/* For the queues that `pattern` matches: see fleet/shield.h. */
void definitions_add_shield(struct definitions *definitions, struct span pattern);
/* The least that the broker user who has the device's id needs. */
void definitions_add_permissions(struct definitions *definitions, const struct config *device);
/* Adds the whole document to `out`, and frees the rest. */
void definitions_finish(struct definitions *definitions, struct buffer *out);

#endif
