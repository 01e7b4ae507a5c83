/* Makes the process for a command's handler. While the system has no process, memory or descriptor
 * to spare, it logs that once, and asks for growing pauses between the tries. */
#ifndef TARRY_COMMANDS_LAUNCHER_H
#define TARRY_COMMANDS_LAUNCHER_H

#include "config/config.h"
#include "inbox/command.h"
#include "platform/process.h"
#include "runtime/backoff.h"
#include "runtime/trouble_log.h"

/* A zeroed launcher is ready. */
struct launcher {
    struct backoff pause;
    struct trouble_log troubles;
};

/* Prepares the process for the command's next attempt, as process_prepare() does. Call it before
 * that attempt is counted, so that a failure costs the command nothing. */
bool launcher_prepare(struct launcher *launcher, const struct handler *handler,
                      const struct command *command, struct process *process);
/* Returns the uptime before which no other try should be made. */
int64_t launcher_ready_ms(const struct launcher *launcher);

#endif
