/* What a delivery does to the inbox. Each of these can be repeated, since a power cut can come
 * before the acknowledgement. */
#ifndef TARRY_COMMANDS_COMMAND_INGEST_H
#define TARRY_COMMANDS_COMMAND_INGEST_H

#include "inbox/inbox.h"

enum ingest_result {
    INGEST_TAKEN,
    INGEST_LEFT,      /* no room, or no disk: it has to come again */
    INGEST_POSTPONED, /* it is to come again with the commands that were left */
};

/* `command->serial` becomes that of the command with its id that has yet to end, or 0. One that
 * would have to wait is left unless `may_wait`. */
enum ingest_result ingest_command(struct inbox *inbox, struct command *command, bool may_wait);
/* One that would push an older cancel out of memory is postponed unless `may_forget`. */
enum ingest_result ingest_cancel(struct inbox *inbox, struct command *notice, bool is_redelivered,
                                 bool may_forget);
/* With its `reason`. */
enum ingest_result ingest_refusal(struct inbox *inbox, struct command *command);

#endif
