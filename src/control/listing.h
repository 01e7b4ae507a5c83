/* The lines of `tarry list`, for people and as JSON. See docs/command-line.md. */
#ifndef TARRY_CONTROL_LISTING_H
#define TARRY_CONTROL_LISTING_H

#include "inbox/command.h"
#include "message/request.h"
#include "state/timekeeper.h"

void listing_add_message(struct buffer *out, enum format format, struct message *message,
                         bool is_retry, const struct timekeeper *timekeeper);
/* It adds nothing for a command that has ended, unless it has failed. */
void listing_add_command(struct buffer *out, enum format format, struct command *command,
                         const struct timekeeper *timekeeper);

#endif
