/* The tags of one queue's deliveries, from when they are taken until the consumer acknowledges
 * them. */
#ifndef TARRY_COMMANDS_PENDING_ACKS_H
#define TARRY_COMMANDS_PENDING_ACKS_H

#include "inbox/inbox.h"

/* Zeroed, it is empty. */
struct pending_acks {
    struct buffer taken; /* deliveries that may not be acknowledged yet */
    struct buffer ready; /* tags that the consumer has yet to acknowledge */
};

/* `serial` is that of a command that has to end first, or 0. */
void pending_acks_add(struct pending_acks *acks, uint64_t tag, uint64_t serial);
/* Call it after each commit of the inbox. This is where a delivery is acknowledged. It returns
 * false if it has had to drop tags, whose deliveries then have to come again. */
bool pending_acks_release(struct pending_acks *acks, const struct inbox *inbox, bool is_durable);
bool pending_acks_are_ready(const struct pending_acks *acks);
/* Hands over up to `most` tags to acknowledge, and returns their number. */
size_t pending_acks_take(struct pending_acks *acks, uint64_t *tags, size_t most);

bool pending_acks_have(const struct pending_acks *acks, uint64_t serial);
void pending_acks_remove(struct pending_acks *acks, uint64_t serial);
void pending_acks_clear(struct pending_acks *acks);

#endif
