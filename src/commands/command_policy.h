/* Decides whether a delivery may be taken. Only what the configuration names can run. */
#ifndef TARRY_COMMANDS_COMMAND_POLICY_H
#define TARRY_COMMANDS_COMMAND_POLICY_H

#include "config/config.h"
#include "uplink/delivery.h"

/* Why it must be refused, or NULL. */
const char *command_policy_refusal(const struct config *config, const struct delivery *delivery);
/* The same for the sender of a command of that type, or of its cancel. */
const char *command_policy_sender_refusal(const struct config *config, struct span type,
                                          struct span sender);
/* Whether a header can be a time in milliseconds since 1970. */
bool command_policy_is_a_time(int64_t time_ms);

#endif
