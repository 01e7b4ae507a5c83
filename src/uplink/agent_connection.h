/* All that the agent has for as long as one connection lasts: the channels that publish to each
 * target. The consumers of its commands use the connection too. */
#ifndef TARRY_UPLINK_AGENT_CONNECTION_H
#define TARRY_UPLINK_AGENT_CONNECTION_H

#include "runtime/trouble_log.h"
#include "uplink/command_consumers.h"
#include "uplink/uplink.h"
#include "uplink/uploads.h"

/* What the channels have learnt about the broker. It is handed from one connection to the next. */
struct broker_memory {
    struct channel_memory publishers[TARGET_COUNT];
    uint16_t last_channel; /* 0 unless the broker has refused to open so many as the agent wanted */
};

struct agent_connection;

/* It adds its bytes on the wire to `tally_bytes`. Returns NULL if there is no memory. */
struct agent_connection *agent_connection_open(const struct uplink_services *services,
                                               const struct url *url,
                                               const struct broker_memory *memory,
                                               struct command_consumers *consumers,
                                               struct trouble_log *troubles, uint64_t *tally_bytes);
/* Sends the last acknowledgements, and says goodbye to the broker. */
void agent_connection_hang_up(struct agent_connection *link);
/* Frees it, and returns what it has learnt. All that is not confirmed stays in the spool. */
struct broker_memory agent_connection_close(struct agent_connection *link);

void agent_connection_read(struct agent_connection *link);
/* `left_bytes` is what is left of the month's budget. With none, only high-priority messages and
 * commands go out. */
void agent_connection_write(struct agent_connection *link, enum reach reach, uint64_t left_bytes,
                            bool is_stopping);
void agent_connection_watch(const struct agent_connection *link, enum reach reach, bool is_stopping,
                            struct poller *poller);

const struct connection *agent_connection_amqp(const struct agent_connection *link);
/* Whether it has logged in, and its channels have got ready or have failed to. */
bool agent_connection_is_up(const struct agent_connection *link);
/* Whether it has lasted long enough, or had a message confirmed, to count as a success. */
bool agent_connection_has_worked(const struct agent_connection *link);
/* Whether its heartbeats since the last confirm have cost as much as a new connection would. */
bool agent_connection_is_idle(const struct agent_connection *link);
/* See uplink_trial_progress(). */
enum progress agent_connection_trial_progress(const struct agent_connection *link,
                                              struct error *error);
/* Fills in all but `high_mark` and `skips_uploads`. */
struct traffic agent_connection_traffic(const struct agent_connection *link);

#endif
