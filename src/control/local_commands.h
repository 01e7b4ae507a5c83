/* The commands that look at or change this device's state, whether or not its agent is running. */
#ifndef TARRY_CONTROL_LOCAL_COMMANDS_H
#define TARRY_CONTROL_LOCAL_COMMANDS_H

#include "config/config.h"
#include "message/request.h"

/* Carries out a request for the status, the list or a cancel, and prints what there is to show. The
 * list and a cancel cover the drop folder too. If the agent is down, a status prints what the state
 * folder holds, and then fails. */
bool local_command_run(const struct config *config, const struct request *request,
                       struct error *error);

#endif
