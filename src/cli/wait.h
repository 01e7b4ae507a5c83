/* Sends a command, a cancel or a push straight to the broker. With --wait, it prints the answers.
 */
#ifndef TARRY_CLI_WAIT_H
#define TARRY_CLI_WAIT_H

#include "cli/cli.h"

/* There is no spool to wait in until the clock is trusted, so this takes it as it is. */
struct instant wait_now(void);
/* Prints the message's id, and makes one if it has none. */
bool wait_send(const struct options *options, const struct loaded *login, struct message message,
               struct error *error);

#endif
