/* Publishes one target's outbox on one channel, with many confirms outstanding. */
#ifndef TARRY_UPLINK_PUBLISHER_H
#define TARRY_UPLINK_PUBLISHER_H

#include "delay/ladder.h"
#include "runtime/pace.h"
#include "runtime/trouble_log.h"
#include "spool/outbox.h"
#include "uplink/wait_queues.h"

struct publisher {
    struct channel channel;
    struct pace *pace;
    struct trouble_log *troubles;
    struct ladder_checks checks;
    uint32_t last_tag;
    unsigned blames_in_a_row;
    struct span unsent_body;
    bool is_paused; /* starts no more messages */
    struct batch batch;
    struct outbox outbox;
};

/* Takes over `channel`. NULL if there is no memory. */
struct publisher *publisher_open(const struct channel *channel, struct spool *spool,
                                 const struct timekeeper *timekeeper, enum target target,
                                 struct pace *pace, struct trouble_log *troubles);
/* Settles what is confirmed. The rest stays in the spool. */
void publisher_close(struct publisher *publisher);

void publisher_take(struct publisher *publisher, const struct frame *frame);
void publisher_pump(struct publisher *publisher);
void publisher_watch(const struct publisher *publisher, struct poller *poller);

#endif
