/* Decides when to try again a broker that has refused the login or a certificate. Each try costs a
 * TLS handshake, and will fail until somebody changes something. So the pauses grow far longer than
 * those for a dead network, and end as soon as the device sees such a change. */
#ifndef TARRY_UPLINK_REFUSALS_H
#define TARRY_UPLINK_REFUSALS_H

#include "config/config.h"
#include "platform/poller.h"
#include "runtime/backoff.h"

/* What the outcome of a login depends on, as far as the device can see. */
struct login_conditions {
    uint32_t secrets;      /* changes when one of their files does */
    int64_t boot_start_ms; /* changes when the wall clock is set, trusted or not */
};

/* Zeroed refusals hold back no URL. */
struct refusals {
    uint32_t urls; /* a bit for each that has refused since the pause began */
    struct backoff pause;
    struct login_conditions tried;
    int64_t tried_ms;
    uint64_t tried_high_mark;
    int64_t looked_ms; /* for a reason to end the pause */
};

/* Call it before the secrets are read for a try. `high_mark` is the spool's. */
void refusals_note_try(struct refusals *refusals, const struct config *config, uint64_t high_mark,
                       int64_t now_ms);
/* The URL with this index has refused that try. */
void refusals_add(struct refusals *refusals, const struct config *config, size_t url_index,
                  int64_t now_ms);
/* Ends the pause if that is due. Returns true if it is because the conditions have changed. */
bool refusals_step(struct refusals *refusals, const struct config *config, uint64_t high_mark,
                   int64_t now_ms);
/* Ends the pause, and makes the next one the shortest. */
void refusals_reset(struct refusals *refusals);
void refusals_watch(const struct refusals *refusals, struct poller *poller);

bool refusals_hold_back(const struct refusals *refusals, size_t url_index);
bool refusals_hold_back_all(const struct refusals *refusals, const struct config *config);

#endif
