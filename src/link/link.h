/* The agent's tie to the broker. It connects, fails over and reconnects by itself, publishes the
 * spool, and brings commands in. No call waits for the network, except for a moment on closing. */
#ifndef TARRY_LINK_LINK_H
#define TARRY_LINK_LINK_H

#include "base/backoff.h"
#include "base/trouble_log.h"
#include "link/channel_memory.h"
#include "link/credentials.h"
#include "link/delivery.h"
#include "link/duplicate_id.h"
#include "platform/poller.h"
#include "schedule/uploads.h"
#include "spool/spool.h"
#include "spool/timekeeper.h"

struct attempt;

/* Set the first four, and zero the rest. */
struct link {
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
void link_note_earlier_run(struct link *link);

/* A turn of the loop reads, lets the feed's taker sync what has come, and then writes. */
void link_read(struct link *link);
void link_write(struct link *link);
void link_watch(const struct link *link, struct poller *poller);
/* Ends the connection. If steps follow, they start afresh with `credentials` as they are then. */
void link_close(struct link *link);

/* Logged in, and done with declaring or checking. */
bool link_is_connected(const struct link *link);
bool link_awaits_confirms(const struct link *link);
/* Whether a record may be on its way to the broker. `lane` is below SPOOL_LANES. */
bool link_has_taken(const struct link *link, unsigned lane, uint64_t index);
/* Why the broker takes no messages for now, or NULL. */
const char *link_blocked_reason(const struct link *link);
const struct url *link_url(const struct link *link);

#endif
