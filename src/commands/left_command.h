/* The command at the front of the queue, which the agent has left for want of room. It is not
 * downloaded again until it fits, unless it may no longer need the room. */
#ifndef TARRY_COMMANDS_LEFT_COMMAND_H
#define TARRY_COMMANDS_LEFT_COMMAND_H

#include "inbox/inbox.h"

/* Zeroed, it knows of none. */
struct left_command {
    uint64_t size_bytes;
    struct buffer id;
    uint64_t unchecked_serial; /* from this one on, the inbox may have a cancel for it */
    int64_t left_ms;           /* an uptime */
};

void left_command_set(struct left_command *left, struct span id, uint64_t size_bytes,
                      const struct inbox *inbox);
void left_command_clear(struct left_command *left);
/* Clears it if it has been cancelled since, or was left a day ago. It loads from the inbox. */
void left_command_review(struct left_command *left, struct inbox *inbox);

#endif
