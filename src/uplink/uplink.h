/* The agent's tie to the broker. It connects, fails over and reconnects by itself, publishes the
 * spool, and brings commands in. No call waits for the network, except for a moment on closing. */
#ifndef TARRY_UPLINK_UPLINK_H
#define TARRY_UPLINK_UPLINK_H

#include "amqp/channel_memory.h"
#include "net/credentials.h"
#include "platform/poller.h"
#include "runtime/backoff.h"
#include "runtime/trouble_log.h"
#include "spool/spool.h"
#include "state/timekeeper.h"
#include "uplink/delivery.h"
#include "uplink/duplicate_id.h"
#include "uplink/uploads.h"

struct attempt;

/* Set the first four, and zero the rest. */
struct uplink {
    struct credentials *credentials;
    struct spool *spool;
    const struct timekeeper *timekeeper;
    struct feed *commands;

    struct attempt *attempt;
    size_t url_index;
    size_t urls_failed; /* since the last pause */

    struct backoff reconnect;
    struct channel_memory memories[TARGET_COUNT + 1]; /* for each channel */
    int64_t widen_checks_ms; /* when to try again the checks that the broker has refused */
    struct duplicate_id duplicate_id;
    bool is_stopping;
    struct uploads uploads;
    enum reach reach;
    bool has_new_reach;
    struct trouble_log troubles;
};

/* An earlier run of the agent may have left a connection that the broker still counts. */
void uplink_note_earlier_run(struct uplink *uplink);

/* A turn of the loop reads, lets the feed's taker sync what has come, and then writes. */
void uplink_read(struct uplink *uplink);
void uplink_write(struct uplink *uplink);
void uplink_watch(const struct uplink *uplink, struct poller *poller);
/* Ends the connection. If steps follow, they start afresh with `credentials` as they are then. */
void uplink_close(struct uplink *uplink);

/* Logged in, and done with declaring or checking. */
bool uplink_is_connected(const struct uplink *uplink);
bool uplink_awaits_confirms(const struct uplink *uplink);
/* Whether a record may be on its way to the broker. `lane` is below SPOOL_LANES. */
bool uplink_has_taken(const struct uplink *uplink, unsigned lane, uint64_t index);
/* Why the broker takes no messages for now, or NULL. */
const char *uplink_blocked_reason(const struct uplink *uplink);
const struct url *uplink_url(const struct uplink *uplink);

#endif
