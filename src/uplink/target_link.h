/* The channels on which one connection publishes to one target.
 *
 * A message's frames must follow each other on their channel, so a large message on a slow link
 * holds the main channel for minutes. Frames of different channels may mix, though. So an express
 * channel is opened beside it, on which high-priority messages pass. */
#ifndef TARRY_UPLINK_TARGET_LINK_H
#define TARRY_UPLINK_TARGET_LINK_H

#include "uplink/publisher.h"

struct express;

/* A zeroed one is not open, and all calls on it do nothing. It must not move once it is open. */
struct target_link {
    struct publisher *publisher;
    struct channel channel;
    enum target target;
    struct express *express; /* NULL until it is needed */
};

/* It fills in the channel of `services` itself. Without memory, the link stays closed. */
void target_link_open(struct target_link *link, enum target target,
                      struct publisher_services services, const struct channel_plan *plan,
                      struct channel_memory memory);
void target_link_close(struct target_link *link);
bool target_link_is_open(const struct target_link *link);

/* Returns whether the frame was for one of its channels, and answered a message or a step of
 * declaring. */
bool target_link_take(struct target_link *link, const struct frame *frame);
/* Unless `may_start` is set, these start no further message. */
void target_link_pump_express(struct target_link *link, bool may_start);
void target_link_pump(struct target_link *link, bool may_start);
void target_link_watch(const struct target_link *link, bool may_start, struct poller *poller);

bool target_link_awaits_answers(const struct target_link *link);

#endif
