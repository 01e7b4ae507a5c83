/* What the start and the end of an attempt do to a command. Both commit, and both fail only if the
 * inbox does. */
#ifndef TARRY_COMMANDS_ATTEMPT_H
#define TARRY_COMMANDS_ATTEMPT_H

#include "inbox/inbox.h"
#include "platform/job.h"

/* Counts the attempt, or ends a command that must not have one. `*handler` is then NULL.
 * `is_claimed` tells, of a command from a shared queue, whether it is still this agent's. */
bool attempt_begin(struct inbox *inbox, struct command *command, bool is_claimed,
                   const struct handler **handler);
/* `job` is NULL if the agent has ended during the attempt. */
bool attempt_conclude(struct inbox *inbox, struct command *command, bool is_claimed,
                      const struct job *job);

#endif
