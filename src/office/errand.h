/* Jobs that a command line does on a connection of its own. They block until they are done. */
#ifndef TARRY_OFFICE_ERRAND_H
#define TARRY_OFFICE_ERRAND_H

#include "delay/topology.h"
#include "net/credentials.h"
#include "net/stage.h"
#include "uplink/delivery.h"

struct errand;

/* Tries each URL once. Call errand_close() whatever the result. */
bool errand_open(struct errand **errand, const struct credentials *credentials,
                 struct error *error);
void errand_close(struct errand *errand);

/* Both are of the URL that was tried last. */
const struct url *errand_url(const struct errand *errand);
enum connect_stage errand_stage(const struct errand *errand);

/* `*differs` tells whether the destination existed with other settings, and is used as it is. */
bool errand_declare(struct errand *errand, const struct topology *topology, bool *differs,
                    struct error *error);
/* Changes nothing, and checks as much as the login may. It sets `*skips_wait_queues` for a ladder.
 */
bool errand_inspect(struct errand *errand, const struct topology *topology, bool *skips_wait_queues,
                    struct error *error);

struct pruning {
    unsigned deleted_count;
    bool is_unfinished; /* messages on the ladder may need the rest */
};

/* Deletes the queues that a larger ladder has left under the destination's prefix, but none that a
 * message on the ladder may still have to pass. */
bool errand_prune(struct errand *errand, const struct destination *destination,
                  struct pruning *counts, struct error *error);

struct listener {
    struct feed feed;
    void (*ready)(void *context);
    bool (*is_done)(void *context);
};

/* Consumes the topology's temporary queue, until the listener is done. */
bool errand_listen(struct errand *errand, const struct topology *topology,
                   struct listener *listener, struct error *error);

/* Publishes a message with no body, and waits for it at the destination. `*measured_ms` is -1 if
 * the broker has taken it, but the login may not watch it arrive. */
bool errand_probe(struct errand *errand, struct message *probe, int64_t *measured_ms,
                  struct error *error);

struct unparking {
    uint32_t found_count;
    uint32_t moved_count;
    uint32_t probe_count;  /* which are thrown away */
    uint32_t parked_count; /* afterwards */
};

/* Publishes to the destination what was parked when it began. Each leaves on its confirm. */
bool errand_unpark(struct errand *errand, const struct destination *destination,
                   struct unparking *counts, struct error *error);

#endif
