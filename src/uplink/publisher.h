/* Publishes the outbox of one target on one channel, with many confirms outstanding. It starts a
 * message only while the channel is ready, the broker has no alarm, and the pace and the
 * connection's gauge allow it.
 *
 *   state     event                                                next state
 *   BETWEEN   it sends the properties of a message with a body     IN_BODY
 *   IN_BODY   it sends the last of the body                        BETWEEN
 *   BETWEEN   scheme = queues: all of a round is answered          PROVING
 *   PROVING   the broker answers the barrier, or closes the        BETWEEN
 *             channel
 *
 * When the broker closes the channel, all that is not settled goes out again. A body that has been
 * started is still sent to its end, and the broker discards it. uplink/wait_queues.h explains
 * rounds, and uplink/suspicion.h how the message that has caused a close is found.
 */
#ifndef TARRY_UPLINK_PUBLISHER_H
#define TARRY_UPLINK_PUBLISHER_H

#include "runtime/pace.h"
#include "runtime/trouble_log.h"
#include "spool/outbox.h"
#include "uplink/key_screen.h"
#include "uplink/router.h"

enum publisher_state {
    PUBLISHER_BETWEEN,
    PUBLISHER_IN_BODY,
    PUBLISHER_PROVING,
};

struct publisher_services {
    struct connection *connection;
    struct channel *channel; /* with `confirms` */
    const struct destination *destination;
    struct origin origin;
    struct outbox *outbox;
    const struct timekeeper *timekeeper;
    struct pace *pace;
    struct key_screen *screen;
    struct trouble_log *troubles;
};

struct publisher;

/* Returns NULL if there is no memory. */
struct publisher *publisher_open(const struct publisher_services *services);
/* Settles what is confirmed. The rest stays in the spool. `publisher` may be NULL. */
void publisher_close(struct publisher *publisher);

const struct publisher_services *publisher_services(const struct publisher *publisher);
/* Whether the body that is under way has several parts still to go. */
bool publisher_is_in_large_body(const struct publisher *publisher);

/* Takes a frame of its channel. Returns whether it answers a message or a step of declaring. */
bool publisher_take(struct publisher *publisher, const struct frame *frame);
/* It pumps its channel too. Unless `may_start` is set, it starts no further message. */
void publisher_pump(struct publisher *publisher, bool may_start);
void publisher_watch(const struct publisher *publisher, bool may_start, struct poller *poller);

#endif
