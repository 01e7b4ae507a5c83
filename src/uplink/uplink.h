/* The agent's link to the broker. It connects, fails over and reconnects by itself, publishes the
 * spool, and brings commands in. On a metered link it connects only when an upload is due, and it
 * keeps to the month's budget of bytes. No call waits for the network, except for a moment when it
 * closes a connection. */
#ifndef TARRY_UPLINK_UPLINK_H
#define TARRY_UPLINK_UPLINK_H

#include "spool/outbox.h"
#include "spool/spool.h"
#include "state/byte_budget.h"
#include "uplink/broker_access.h"
#include "uplink/consumer_callbacks.h"
#include "uplink/stuck_commands.h"

enum trial_kind {
    TRIAL_NONE,
    TRIAL_OF_SECRETS,
    TRIAL_OF_SETTINGS, /* it checks their routing keys too */
};

struct uplink_services {
    const struct config *config;
    struct credentials *credentials; /* it reads replaced secrets before each connection */
    struct spool *spool;
    struct counters *counters;
    const struct timekeeper *timekeeper;
    struct consumer_callbacks commands;
    struct consumer_callbacks cancels; /* used only if the configuration has a cancel queue */
    transport_maker *make_transport;
    const struct clock_source *clock;
    enum trial_kind trial_kind; /* only the uplink itself sets it */
};

struct uplink;

bool uplink_open(struct uplink **uplink, const struct uplink_services *services,
                 struct error *error);
/* Ends the connection, if there is one. `uplink` may be NULL. */
void uplink_close(struct uplink *uplink);
/* Ends the connection, and forgets what it has learnt about the broker. Call it before the
 * configuration or the credentials are replaced. */
void uplink_reset(struct uplink *uplink);
/* Connects at once with another configuration, whether or not the link is metered, and sends
 * nothing from the spool. That lasts until uplink_reset(), and the arguments must too. */
void uplink_begin_trial(struct uplink *uplink, enum trial_kind kind, const struct config *config,
                        struct credentials *credentials);
/* A trial is done once one connection has logged in, had a probe confirmed, and subscribed to the
 * command queue. While it waits, `error` says what stands in the way. */
enum progress uplink_trial_progress(const struct uplink *uplink, struct error *error);
/* From now on it starts no connection, no subscription and no message. */
void uplink_stop(struct uplink *uplink);
/* Ends the pause before the next try to connect. */
void uplink_reconnect_at_once(struct uplink *uplink);
/* An earlier run of the agent may have left a connection that the broker still counts. */
void uplink_note_earlier_run(struct uplink *uplink);
/* Makes a failure of the agent's the last error that status shows. It does not log it. */
void uplink_set_last_error(struct uplink *uplink, const struct error *error);

/* A turn of the loop reads, lets the owner of the commands sync what has come, and then writes. */
void uplink_read(struct uplink *uplink);
void uplink_write(struct uplink *uplink);
void uplink_watch(const struct uplink *uplink, struct poller *poller);

/* Whether it is logged in, and done with declaring or checking. */
bool uplink_is_connected(const struct uplink *uplink);
bool uplink_awaits_confirms(const struct uplink *uplink);

struct uplink_status {
    bool is_connected;
    const struct url *url;
    const char *blocked;            /* why the broker takes no messages for now, or NULL */
    const struct error *last_error; /* or NULL */
    const struct stuck_commands *stuck_commands;
    size_t stuck_message_count;
    struct outbox_stuck stuck_messages[TARGET_COUNT * OUTBOX_MAX_STUCK];
    int64_t upload_in_ms; /* -1 unless the link is closed until then */
    int64_t login_in_ms;  /* -1 unless it pauses because every URL has refused it */
    const struct byte_budget *budget;
};

struct uplink_status uplink_status(const struct uplink *uplink);

#endif
