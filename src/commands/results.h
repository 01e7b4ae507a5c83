/* Moves results and receipts from the inbox to the spool. While the spool is full they stay in the
 * inbox. A crash between the two repeats one, with the same id. See docs/commands.md. */
#ifndef TARRY_COMMANDS_RESULTS_H
#define TARRY_COMMANDS_RESULTS_H

#include "commands/command_context.h"
#include "runtime/backoff.h"
#include "spool/spool.h"

struct results {
    struct command_context context;
    struct spool *spool;
    struct backoff pause;
};

void results_open(struct results *results, struct command_context context, struct spool *spool);
/* Moves up to 64 results and receipts to the spool. */
void results_step(struct results *results);
/* Returns the uptime by which the next step is needed. */
int64_t results_due_ms(const struct results *results);

#endif
