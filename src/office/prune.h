/* Deletes the queues that a larger ladder has left under a destination's prefix. It keeps any queue
 * that a message on the ladder may still have to pass. */
#ifndef TARRY_OFFICE_PRUNE_H
#define TARRY_OFFICE_PRUNE_H

#include "office/broker_client.h"

struct prune_counts {
    unsigned deleted_count;
    bool is_unfinished; /* messages on the ladder may need the rest */
};

bool prune_ladder(struct broker_client *client, const struct destination *destination,
                  struct prune_counts *counts, struct error *error);

#endif
