/* Takes the deliveries of the command queue into the inbox, and decides when each is acknowledged:
 * once it is durable in the inbox, or on a shared queue once the command has ended. */
#ifndef TARRY_COMMANDS_COMMAND_RECEIVER_H
#define TARRY_COMMANDS_COMMAND_RECEIVER_H

#include "commands/backlog_barrier.h"
#include "commands/cancel_receiver.h"
#include "commands/flow_control.h"

struct command_receiver {
    struct command_context context;
    struct incoming_command incoming;
    struct pending_acks acks;
    struct flow_control flow;
    bool has_delivered; /* since the last subscription ended */
    bool has_stuck;
    struct cancel_receiver cancels;
    struct backlog_barrier barrier;
    int64_t due_ms;
};

void command_receiver_open(struct command_receiver *receiver, struct command_context context);
void command_receiver_close(struct command_receiver *receiver);
struct consumer_callbacks command_receiver_callbacks(struct command_receiver *receiver);
struct consumer_callbacks command_receiver_cancel_callbacks(struct command_receiver *receiver);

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
