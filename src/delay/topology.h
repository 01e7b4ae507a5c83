/* A topology is the set of exchanges, queues and bindings that one channel needs on the broker. One
 * walk over it serves to declare it, to check it and to export it. */
#ifndef TARRY_DELAY_TOPOLOGY_H
#define TARRY_DELAY_TOPOLOGY_H

#include "base/span.h"
#include "delay/declaration.h"

struct topology {
    const struct destination *destination;
    /* For a consumer: its queue, and the keys that it takes, in a list that ends with NULL. */
    const char *queue;
    char *const *keys;
    bool temporary;      /* the queue only watches, and ends with the connection */
    bool is_for_cancels; /* the queue gets only a copy of each cancel notice that has those keys */
    bool is_queue_alone; /* the destination and its scheme are known to be there */
    bool differs;        /* the destination is known to exist with other settings */
};

enum thoroughness {
    TOPOLOGY_CHECK,   /* changes nothing */
    TOPOLOGY_REBIND,  /* checks, and makes again the bindings that cannot be checked */
    TOPOLOGY_SURVEY,  /* makes everything but a ladder's levels, which it checks */
    TOPOLOGY_DECLARE, /* makes everything */
};

/* Passes each declaration that the topology needs to `declarer`, in order. */
void topology_walk(const struct topology *topology, enum thoroughness thoroughness,
                   struct declarer declarer);

/* Whether the destination would route `key` by one of the topology's keys. */
bool topology_takes_key(const struct topology *topology, struct span key);

#endif
