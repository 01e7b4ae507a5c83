/* A result or a receipt, as the office reads it. All of it but the device's id is the device's own
 * word, and may be any bytes. See docs/commands.md. */
#ifndef TARRY_OFFICE_DEVICE_ANSWER_H
#define TARRY_OFFICE_DEVICE_ANSWER_H

#include "base/buffer.h"

/* A text that it lacks is empty, and a number that it lacks is less than 0. */
struct device_answer {
    struct span device;
    struct span id;
    struct span type;
    struct span status;
    struct span reason;
    struct span output;
    int64_t exit;
    int64_t attempts;
    bool is_duplicate; /* it is about an earlier command with the same id */

    struct buffer texts; /* which the spans point into */
};

/* Call device_answer_free() whatever the result. */
bool device_answer_read(struct device_answer *answer, struct span device, struct span body,
                        struct error *error);
void device_answer_free(struct device_answer *answer);

/* Whether it says that the command is still to come to its end. */
bool device_answer_is_pending(const struct device_answer *answer);
/* Whether it says how the command has ended. A refusal may be about a cancel, and does not. */
bool device_answer_is_ending(const struct device_answer *answer);

#endif
