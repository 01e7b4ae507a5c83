/* Applies the outcomes of an outbox's flights to the spool. It copies the messages that move to
 * another lane, and releases a message from its lane only once any copy is durable. */
#ifndef TARRY_SPOOL_SETTLEMENT_H
#define TARRY_SPOOL_SETTLEMENT_H

#include "spool/backlog.h"
#include "spool/cap.h"

/* Settles the window's oldest flights, as far as they are answered and one step may copy. */
void settlement_apply(struct window *window, struct backlog *backlog, struct cap *cap);

#endif
