/* Sends a command straight to the broker, with no agent and no spool, and can wait for the answers
 * of the devices. */
#ifndef TARRY_OFFICE_DIRECT_COMMAND_H
#define TARRY_OFFICE_DIRECT_COMMAND_H

#include "net/credentials.h"
#include "office/device_answer.h"

struct direct_command {
    const struct config *config;
    const struct credentials *credentials;
    struct message message;
    int64_t wait_ms; /* for answers; 0 not to wait */

    /* Each gets `owner`. A failure of either ends the call. */
    void *owner;
    bool (*take_confirm)(void *owner, struct error *error);
    /* It gets the answers to this message, for which `is_own` is set, and all others about the same
     * command. It may get one twice. It sets `*is_over` once it wants no more. */
    bool (*take_answer)(void *owner, const struct device_answer *answer, bool is_own, bool *is_over,
                        struct error *error);
};

/* Running out of time for answers is no failure. A key that reaches no device is one, although the
 * command has then been sent. */
bool direct_command_run(const struct direct_command *command, struct error *error);

#endif
