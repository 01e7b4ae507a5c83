/* Applies one delivery to the inbox. Applying it twice does no harm, because a power cut can come
 * before the acknowledgement, and then the broker delivers it again. */
#ifndef TARRY_COMMANDS_COMMAND_INGEST_H
#define TARRY_COMMANDS_COMMAND_INGEST_H

#include "commands/command_context.h"
#include "schedule/recurring.h"

enum ingest_result {
    INGEST_TAKEN,
    INGEST_LEFT,   /* it has to come again once the inbox has room for more commands */
    INGEST_FAILED, /* it has to come again after a pause */
};

struct ingest_terms {
    bool is_redelivered;
    /* No command before it was left. Otherwise a new command is left too, and so is a notice that
     * would push another out of memory. */
    bool is_in_turn;
    /* It had room when it was asked for. Results and notices that have taken that room since would
     * have used their reserve if they had come after it, so it may use that reserve instead. */
    bool has_promised_room;
};

/* Sets `command->serial` to that of the unfinished command with its id, or to 0 if there is none.
 */
enum ingest_result ingest_command(const struct command_context *context, struct command *command,
                                  struct ingest_terms terms);
enum ingest_result ingest_cancel(const struct command_context *context, struct command *notice,
                                 struct ingest_terms terms);
/* The same for a notice's copy, from the cancel queue. It leaves the answer to the notice itself,
 * except that with `answers` it says `remembered`. */
enum ingest_result ingest_cancel_copy(const struct command_context *context, struct command *notice,
                                      bool answers);
/* Takes a due time of a recurring command. */
enum ingest_result ingest_occurrence(const struct command_context *context,
                                     const struct occurrence *occurrence);
/* Answers the command with a refusal, for its `reason`. */
enum ingest_result ingest_refusal(const struct command_context *context, struct command *command);

#endif
