/* Applies one delivery to the inbox. Applying it twice does no harm, because a power cut can come
 * before the acknowledgement, and then the broker delivers it again. */
#ifndef TARRY_COMMANDS_COMMAND_INGEST_H
#define TARRY_COMMANDS_COMMAND_INGEST_H

#include "commands/command_context.h"

enum ingest_result {
    INGEST_TAKEN,
    INGEST_LEFT,      /* there is no room or no disk, so it has to come again */
    INGEST_POSTPONED, /* it is to come again together with the commands that were left */
};

/* Sets `command->serial` to that of the unfinished command with its id, or to 0 if there is none.
 * Unless `may_store` is set, a command that would have to be stored is left. */
enum ingest_result ingest_command(const struct command_context *context, struct command *command,
                                  bool may_store);
/* Unless `may_forget` is set, a cancel that would push an older one out of memory is postponed. */
enum ingest_result ingest_cancel(const struct command_context *context, struct command *notice,
                                 bool is_redelivered, bool may_forget);
/* Answers the command with a refusal, for its `reason`. */
enum ingest_result ingest_refusal(const struct command_context *context, struct command *command);

#endif
