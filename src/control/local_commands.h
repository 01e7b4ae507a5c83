/* The commands that look at or change this device's state, whether or not its agent is running. */
#ifndef TARRY_CONTROL_LOCAL_COMMANDS_H
#define TARRY_CONTROL_LOCAL_COMMANDS_H

#include "config/config.h"
#include "message/request.h"

/* It prints what the state folder holds even if the agent is down, and then fails. */
bool local_print_status(const struct config *config, enum format format, struct error *error);
bool local_print_list(const struct config *config, enum format format, struct error *error);
/* Cancels the messages with that id in the spool and in the drop folder. */
bool local_cancel(const struct config *config, struct span id, struct error *error);

#endif
