/* Turns a stored message into what the broker gets. It adds the times to formatted readings, leaves
 * the expired readings out of a batch, gives a batch its id and its steps, and compresses it. */
#ifndef TARRY_SPOOL_RENDERING_H
#define TARRY_SPOOL_RENDERING_H

#include "message/batch_steps.h"
#include "state/timekeeper.h"

/* Holds what a rendered message points to. A zeroed one is empty. */
struct rendering {
    struct buffer body;
    struct buffer id;
    struct steps_writer steps;
};

/* Whether another build has stored it, with a feature that this one needs to send it whole. */
bool rendering_is_left_out(const struct message *message);
/* Changes the message in place, which must not be left out, nor have expired as a whole. Its
 * `reading_count` becomes the number of readings that are sent. Returns false if there is no
 * memory. */
bool rendering_apply(struct rendering *rendering, struct message *message,
                     const struct timekeeper *timekeeper, struct instant now,
                     enum compression compression);
void rendering_free(struct rendering *rendering);

#endif
