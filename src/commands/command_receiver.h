/* Takes deliveries into the inbox, and has each acknowledged once it is durable there, or on a
 * shared queue once it has ended.
 *
 * What finds no room stays with the broker, unacknowledged, as does every command after it. The
 * deliveries go on, for the cancels among them, and are asked for again when there is room. */
#ifndef TARRY_COMMANDS_COMMAND_RECEIVER_H
#define TARRY_COMMANDS_COMMAND_RECEIVER_H

#include "commands/backlog_barrier.h"
#include "inbox/inbox.h"
#include "uplink/delivery.h"

struct command_receiver {
    struct feed feed;
    struct inbox *inbox;

    /* The delivery in hand, as a record. */
    struct buffer incoming;
    uint64_t tag;
    bool is_redelivered;
    bool wants_body;
    bool is_result;

    struct buffer claims;  /* what is taken, and not yet acknowledged */
    uint64_t first_serial; /* of this subscription */
    uint32_t left_count;
    uint64_t left_bytes; /* the size of the first that was left, or 0 */
    bool is_left_urgent; /* what was left does not need the room of a command */
    struct backoff pause;
    struct gate gate;
};

void command_receiver_open(struct command_receiver *receiver, struct inbox *inbox);
void command_receiver_close(struct command_receiver *receiver);
/* Commits, and tells the feed what follows from that. Returns when that will next be due. */
int64_t command_receiver_settle(struct command_receiver *receiver);

/* Whether the broker still counts on this agent for a command from a shared queue. */
bool command_receiver_has_claim(const struct command_receiver *receiver, uint64_t serial);
/* It will not be acknowledged, so the broker gives it to another once this agent has gone. */
void command_receiver_drop_claim(struct command_receiver *receiver, uint64_t serial);

#endif
