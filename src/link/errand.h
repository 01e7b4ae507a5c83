/* Jobs that a command line does on a connection of its own. They block until they are done. */
#ifndef TARRY_LINK_ERRAND_H
#define TARRY_LINK_ERRAND_H

#include "delay/topology.h"
#include "link/credentials.h"
#include "link/delivery.h"

/* Declares the topology. `*differs` tells whether something existed with other settings, and is
 * used as it is. */
bool errand_declare(const struct credentials *credentials, const struct topology *topology,
                    bool *differs, struct error *error);

struct listener {
    struct delivery_sink sink;
    void (*ready)(void *context);
    bool (*is_done)(void *context);
};

/* Consumes the topology's temporary queue, until the listener is done. */
bool errand_listen(const struct credentials *credentials, const struct topology *topology,
                   const struct listener *listener, struct error *error);

#endif
