/* Moves results and receipts from the inbox to the spool. While the spool is full they stay in the
 * inbox. A crash between the two repeats one, with its id. See docs/commands.md. */
#ifndef TARRY_COMMANDS_RESULTS_H
#define TARRY_COMMANDS_RESULTS_H

#include "inbox/inbox.h"
#include "spool/spool.h"

struct results {
    struct inbox *inbox;
    struct spool *spool;
    struct backoff pause;
};

/* Moves some. Nothing else may be waiting for a commit of the spool. */
void results_step(struct results *results);
int64_t results_due_ms(const struct results *results);

#endif
