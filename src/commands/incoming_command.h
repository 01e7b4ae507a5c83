/* Puts one delivery together, piece by piece, as the record that the inbox would store. */
#ifndef TARRY_COMMANDS_INCOMING_COMMAND_H
#define TARRY_COMMANDS_INCOMING_COMMAND_H

#include "commands/command_context.h"
#include "uplink/delivery.h"

/* Zeroed, it is empty. */
struct incoming_command {
    struct buffer record;
    uint64_t tag;
    bool is_redelivered;
    bool wants_body; /* it is a command, and is not refused */
    bool is_result;
    bool is_groups; /* it tells the device its groups, and `record` is only its body */
    bool has_own_key;
};

void incoming_command_begin(struct incoming_command *incoming,
                            const struct command_context *context, const struct delivery *delivery);
void incoming_command_add_body(struct incoming_command *incoming, struct span part);
/* The command points into `incoming`. A refused one has a `reason`. Fails if there was no memory.
 */
bool incoming_command_decode(const struct incoming_command *incoming, struct command *command);
/* Returns how much it would take on flash. */
uint64_t incoming_command_size_bytes(const struct incoming_command *incoming);
void incoming_command_clear(struct incoming_command *incoming);
void incoming_command_close(struct incoming_command *incoming);

#endif
