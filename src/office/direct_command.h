/* Sends a command straight to the broker, with no agent and no spool, and can wait for the answers
 * of the devices. */
#ifndef TARRY_OFFICE_DIRECT_COMMAND_H
#define TARRY_OFFICE_DIRECT_COMMAND_H

#include "net/credentials.h"

/* A result or a receipt. A text that it lacks is empty. */
struct device_answer {
    struct span device;
    struct span status;
    struct span reason;
    struct span output;
    bool is_duplicate; /* it is about an earlier command with the same id */
};

struct direct_command {
    const struct config *config;
    const struct credentials *credentials;
    struct message message;
    int64_t wait_ms; /* for answers; 0 not to wait */

    /* Each gets `owner`. A failure of either ends the call. */
    void *owner;
    bool (*take_confirm)(void *owner, struct error *error);
    /* It gets no answer twice, and sets `*is_over` once it wants no more. */
    bool (*take_answer)(void *owner, const struct device_answer *answer, bool *is_over,
                        struct error *error);
};

/* Running out of time for answers is no failure. */
bool direct_command_run(const struct direct_command *command, struct error *error);

#endif
