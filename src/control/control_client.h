/* The client's side of the local socket. */
#ifndef TARRY_CONTROL_CONTROL_CLIENT_H
#define TARRY_CONTROL_CONTROL_CLIENT_H

#include "base/buffer.h"

/* Sends `requests`, and gathers answers until they have `line_count` lines.
 * Returns false if the agent goes away before that, or falls silent. */
bool control_client_exchange(int fd, struct span requests, size_t line_count,
                             struct buffer *answers);

/* Takes a whole line off `answers`. It gives `*value` after "ok", and otherwise `*error`, whose
 * code is 0 if there is no whole line. */
bool control_client_take_answer(struct span *answers, struct span *value, struct error *error);

#endif
