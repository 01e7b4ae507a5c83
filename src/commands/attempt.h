/* What the start and the end of one attempt to run a command do to the inbox. Each call commits,
 * and fails only if the inbox does. For a command from a shared queue, `is_still_ours` tells
 * whether the broker still counts on this agent for it. */
#ifndef TARRY_COMMANDS_ATTEMPT_H
#define TARRY_COMMANDS_ATTEMPT_H

#include "commands/command_context.h"
#include "platform/job.h"

/* Sets `*handler` to what has to run. If the command must not run, it ends the command instead, and
 * sets `*handler` to NULL. */
bool attempt_admit(const struct command_context *context, struct command *command,
                   bool is_still_ours, const struct handler **handler);
/* Counts the attempt of an admitted command, and ends the commands that it supersedes. */
bool attempt_begin(const struct command_context *context, struct command *command,
                   const struct handler *handler);
/* Ends a built-in command with its result. */
bool attempt_conclude_built_in(const struct command_context *context, struct command *command,
                               const struct built_in_result *result);
/* `job` is NULL if the agent ended during the attempt. */
bool attempt_conclude(const struct command_context *context, struct command *command,
                      bool is_still_ours, const struct job *job);

#endif
