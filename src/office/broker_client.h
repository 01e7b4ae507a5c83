/* What the errands share: a connection with two channels, and a way to wait for the broker. */
#ifndef TARRY_OFFICE_BROKER_CLIENT_H
#define TARRY_OFFICE_BROKER_CLIENT_H

#include "office/errand.h"
#include "uplink/consumer.h"

enum {
    ERRAND_PATIENCE_MS = 30000,
};

struct errand {
    struct consumer consumer;
    struct channel sender; /* in use once it has a destination */
    struct connection connection;
};

/* Waits for the next frame, and lets its channel take it. A channel that the broker closes, an
 * alarm while sending, and `end_ms` are failures. */
bool errand_next(struct errand *errand, struct frame *frame, int64_t end_ms, struct error *error);

/* Gives the channel a topology, and waits until it is ready with it. */
bool errand_prepare(struct errand *errand, struct channel *channel, const struct topology *topology,
                    struct error *error);

/* Asks, on the consumer's channel, how many messages are ready in a queue. */
bool errand_count_messages(struct errand *errand, const char *queue, uint32_t *count,
                           struct error *error);

#endif
