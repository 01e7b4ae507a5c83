#include "commands/launcher.h"

#include "base/units.h"
#include "platform/clock.h"
#include "runtime/report.h"

#include <stdio.h>

#define LONGEST_PAUSE_MS (16 * SECOND_MS)

static bool prepare(const struct handler *handler, const struct command *command,
                    struct process *process)
{
    char environment[3 * MESSAGE_MAX_NAME_BYTES + 64];
    int size = snprintf(environment, sizeof environment,
                        "TARRY_ID=%.*s%cTARRY_KEY=%.*s%cTARRY_TYPE=%s%cTARRY_ATTEMPT=%u",
                        SPAN_ARGS(command->id), 0, SPAN_ARGS(command->key), 0, handler->name, 0,
                        command->attempts + 1);
    const struct program program = {
        .arguments = handler->exec,
        .mode = handler->detach ? PROCESS_DETACHED : PROCESS_WITH_OUTPUT,
        .environment =
            span_at_most((struct span){environment, sizeof environment}, (size_t)size + 1),
        .input = command->body,
    };
    return process_prepare(process, &program);
}

bool launcher_prepare(struct launcher *launcher, const struct handler *handler,
                      const struct command *command, struct process *process)
{
    if (!prepare(handler, command, process)) {
        struct error error;
        error_set_errno(&error, ERROR_SYSTEM, "commands have to wait: cannot start a process");
        trouble_log_add(&launcher->troubles, &error);
        backoff_pause(&launcher->pause, clock_uptime_ms(), LONGEST_PAUSE_MS);
        return false;
    }
    backoff_reset(&launcher->pause);
    if (trouble_log_end(&launcher->troubles))
        report("commands can start again");
    return true;
}

int64_t launcher_ready_ms(const struct launcher *launcher)
{
    return launcher->pause.due_ms;
}
