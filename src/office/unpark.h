/* Publishes parked messages to their destination again. Each leaves the parking queue only when the
 * broker has confirmed its copy. */
#ifndef TARRY_OFFICE_UNPARK_H
#define TARRY_OFFICE_UNPARK_H

#include "office/broker_client.h"

struct unpark_counts {
    uint32_t found_count;
    uint32_t moved_count;
    uint32_t probe_count;  /* probes are thrown away */
    uint32_t parked_count; /* afterwards */
};

/* It moves only the messages that were parked when it began. */
bool unpark_messages(struct broker_client *client, const struct destination *destination,
                     struct unpark_counts *counts, struct error *error);

#endif
