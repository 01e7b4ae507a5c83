/* Gets messages onto flash: through the agent, or into the drop folder while it does not answer.
 * A message that was on its way when the agent died goes there too, with the same id. */
#ifndef TARRY_CONTROL_SENDER_H
#define TARRY_CONTROL_SENDER_H

#include "config/config.h"

struct sender {
    const struct config *config;
    int socket;
    struct buffer requests;
    size_t request_count;
    struct buffer ids; /* a line for each message that is accepted */
    uint64_t accepted_count;
};

struct sender sender_open(const struct config *config);
void sender_close(struct sender *sender);

/* Checks the message, gives it an id unless it has one, and keeps it for the next flush. */
bool sender_add(struct sender *sender, const struct message *message, struct error *error);
bool sender_is_full(const struct sender *sender);
/* Returns once all is durable. If it fails, the first message whose id is not listed was refused,
 * and none after it was accepted. */
bool sender_flush(struct sender *sender, struct error *error);
/* Returns the lines of ids since the last call. The caller frees them. */
struct buffer sender_take_ids(struct sender *sender);

#endif
