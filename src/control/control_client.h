/* The client's side of the local socket. See docs/local-protocol.md. */
#ifndef TARRY_CONTROL_CONTROL_CLIENT_H
#define TARRY_CONTROL_CONTROL_CLIENT_H

#include "base/buffer.h"

/* Sends `requests`, and gathers answers until `line_count` more lines have come. Returns false if
 * the agent goes away or falls silent before that. */
bool control_client_exchange(int fd, struct span requests, size_t line_count,
                             struct buffer *answers);

enum answer_result {
    ANSWER_OK,
    ANSWER_FAILED,
    ANSWER_MISSING, /* there is no whole line */
};

/* Takes one line off `answers`. `*value` is what follows "ok". */
enum answer_result control_client_take_answer(struct span *answers, struct span *value,
                                              struct error *error);

#endif
