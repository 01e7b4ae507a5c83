/* Gets messages onto flash: through the agent, or into the drop folder while it does not answer.
 * A message that was on its way when the agent died goes there too, with the same id.
 *
 * Messages go in groups, each of which takes one sync. The next group can be put together while the
 * agent stores the one that it has been offered. */
#ifndef TARRY_CONTROL_SENDER_H
#define TARRY_CONTROL_SENDER_H

#include "config/config.h"

struct request_group {
    struct buffer requests;
    size_t count;
};

struct sender {
    const struct config *config;
    int socket;
    struct request_group next;
    struct request_group offered;
    size_t written_bytes; /* of `offered`, to the socket */
    struct buffer ids;    /* a line for each message that is accepted */
    uint64_t accepted_count;
};

struct sender sender_open(const struct config *config);
void sender_close(struct sender *sender);

/* Checks the message, gives it an id unless it has one, and adds it to the next group. */
bool sender_add(struct sender *sender, const struct message *message, struct error *error);
/* Whether a message has ever been added. */
bool sender_has_begun(const struct sender *sender);
bool sender_is_full(const struct sender *sender);
/* Hands the next group over, and does not wait. The one before must have been awaited. */
bool sender_offer(struct sender *sender, struct error *error);
/* Returns once the offered group is durable. If it fails, the first message whose id is not listed
 * was refused, and none after it was accepted. */
bool sender_await(struct sender *sender, struct error *error);
/* Returns the lines of ids since the last call. The caller frees them. */
struct buffer sender_take_ids(struct sender *sender);

#endif
