/* Takes the deliveries of the command queue into the inbox, and decides when each is acknowledged:
 * once it is durable in the inbox, or on a shared queue once the command has ended.
 *
 * A delivery that finds no room is left with the broker, unacknowledged, and so is every command
 * after it. Deliveries go on all the same, because there may be cancels among them.
 *
 *   state          event                                            next state
 *   TAKING         a command finds no room                          AWAITING_ROOM
 *   TAKING,        a commit fails, or a cancel, a refusal or a      PAUSING
 *   AWAITING_ROOM  command from a shared queue cannot be stored
 *   AWAITING_ROOM  there is room, and the pause is over or the      REDELIVERING
 *                  inbox has nothing left to run
 *   PAUSING        the pause is over                                REDELIVERING
 *   any            the subscription ends                            TAKING
 */
#ifndef TARRY_COMMANDS_COMMAND_RECEIVER_H
#define TARRY_COMMANDS_COMMAND_RECEIVER_H

#include "commands/backlog_barrier.h"
#include "commands/command_context.h"
#include "runtime/backoff.h"
#include "uplink/consumer_callbacks.h"

enum receiver_state {
    RECEIVER_TAKING,
    RECEIVER_AWAITING_ROOM,
    RECEIVER_PAUSING,
    RECEIVER_REDELIVERING, /* the consumer has been asked to subscribe again */
};

/* The delivery that is arriving. */
struct incoming_command {
    struct buffer record;
    uint64_t tag;
    bool is_redelivered;
    bool wants_body;
    bool is_result;
};

struct command_receiver {
    struct command_context context;
    enum receiver_state state;
    struct incoming_command incoming;
    struct buffer pending_acks; /* deliveries that are taken, and may not be acknowledged yet */
    struct buffer ready_acks;   /* tags that the consumer has yet to acknowledge */

    uint64_t first_serial;     /* of this subscription */
    uint32_t left_count;       /* of the deliveries that were left in it */
    uint64_t first_left_bytes; /* the room that is awaited */
    struct backoff pause;
    struct backlog_barrier barrier;
    int64_t due_ms;
};

void command_receiver_open(struct command_receiver *receiver, struct command_context context);
void command_receiver_close(struct command_receiver *receiver);
struct consumer_callbacks command_receiver_callbacks(struct command_receiver *receiver);

/* Commits the inbox, and then lets the consumer acknowledge what that has made durable. */
void command_receiver_commit(struct command_receiver *receiver);
/* Returns the uptime by which the next commit is needed. */
int64_t command_receiver_due_ms(const struct command_receiver *receiver);
/* Whether commands are left with the broker because the inbox has no room. */
bool command_receiver_is_full(const struct command_receiver *receiver);
struct barrier_limits command_receiver_limits(const struct command_receiver *receiver);

/* Whether the broker still counts on this agent for a command from a shared queue. */
bool command_receiver_owes_ack(const struct command_receiver *receiver, uint64_t serial);
/* The command will not be acknowledged, so the broker gives it to another once this agent ends. */
void command_receiver_give_up(struct command_receiver *receiver, uint64_t serial);

#endif
