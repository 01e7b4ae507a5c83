/* Decides whether a delivery may be taken. Only what the configuration names can run. */
#ifndef TARRY_COMMANDS_COMMAND_POLICY_H
#define TARRY_COMMANDS_COMMAND_POLICY_H

#include "config/config.h"
#include "uplink/delivery.h"

/* Returns why the delivery must be refused, or NULL. */
const char *command_policy_refusal(const struct command_settings *settings,
                                   const struct delivery *delivery);
/* Returns why this sender may not send or cancel a command of this type, or NULL. */
const char *command_policy_sender_refusal(const struct command_settings *settings, struct span type,
                                          struct span sender);
/* Whether a header's value can be a time in milliseconds since 1970. */
bool command_policy_is_a_time(int64_t time_ms);

#endif
