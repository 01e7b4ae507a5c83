/* The agent's side of its command queue and its cancel queue: their channels and consumers, and
 * what it has learnt about them. It outlives each connection. */
#ifndef TARRY_UPLINK_COMMAND_CONSUMERS_H
#define TARRY_UPLINK_COMMAND_CONSUMERS_H

#include "amqp/connection.h"
#include "runtime/trouble_log.h"
#include "uplink/uplink.h"

struct command_consumers;

/* Both arguments must outlive it. Returns NULL if there is no memory. */
struct command_consumers *command_consumers_open(const struct uplink_services *services,
                                                 struct trouble_log *troubles);
void command_consumers_close(struct command_consumers *consumers);

/* These do their part of uplink_reset() and uplink_note_earlier_run(). */
void command_consumers_reset(struct command_consumers *consumers);
void command_consumers_note_earlier_run(struct command_consumers *consumers);
/* The next connection tries again the checks that the broker has refused. */
void command_consumers_widen_checks(struct command_consumers *consumers);

void command_consumers_start_connection(struct command_consumers *consumers,
                                        struct connection *connection);
/* Call it before the connection is freed. */
void command_consumers_end_connection(struct command_consumers *consumers);

/* Returns whether the frame was for one of its channels, which are 3 and 4. */
bool command_consumers_take(struct command_consumers *consumers, const struct frame *frame);
/* It subscribes only while `is_wanted` is set. */
void command_consumers_pump(struct command_consumers *consumers, bool is_wanted);
void command_consumers_send_last_acks(struct command_consumers *consumers);
void command_consumers_watch(const struct command_consumers *consumers, bool is_wanted,
                             struct poller *poller);

/* Whether its channels have got ready, or have failed to. */
bool command_consumers_have_started(const struct command_consumers *consumers);
/* Whether the broker has let it consume the command queue on this connection. */
bool command_consumers_have_subscribed(const struct command_consumers *consumers);
/* Whether the broker owes one of them an answer, or the rest of a delivery. */
bool command_consumers_are_awaiting(const struct command_consumers *consumers);

/* Whether the connection has to end at once, with no goodbye, to make way for a new one. */
bool command_consumers_need_new_connection(const struct command_consumers *consumers);
const struct stuck_commands *command_consumers_stuck(const struct command_consumers *consumers);

#endif
