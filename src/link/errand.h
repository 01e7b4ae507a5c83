/* Jobs that a command line does on a connection of its own. They block until they are done. */
#ifndef TARRY_LINK_ERRAND_H
#define TARRY_LINK_ERRAND_H

#include "delay/topology.h"
#include "link/credentials.h"
#include "link/delivery.h"

struct errand;

/* Tries each URL once. Call errand_close() whatever the result. */
bool errand_open(struct errand **errand, const struct credentials *credentials,
                 struct error *error);
void errand_close(struct errand *errand);

/* `*differs` tells whether something existed with other settings, and is used as it is. */
bool errand_declare(struct errand *errand, const struct topology *topology, bool *differs,
                    struct error *error);

struct listener {
    struct feed feed;
    void (*ready)(void *context);
    bool (*is_done)(void *context);
};

/* Consumes the topology's temporary queue, until the listener is done. */
bool errand_listen(struct errand *errand, const struct topology *topology,
                   struct listener *listener, struct error *error);

#endif
