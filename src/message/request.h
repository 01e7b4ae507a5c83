/* Requests of the local protocol. See docs/local-protocol.md. */
#ifndef TARRY_MESSAGE_REQUEST_H
#define TARRY_MESSAGE_REQUEST_H

#include "message/message.h"

#define REQUEST_VERSION "tarry/1"

enum {
    REQUEST_MAX_LINE_BYTES = 16 * 1024,
};

enum request_kind {
    REQUEST_SEND,
    REQUEST_STATUS,
    REQUEST_LIST,
    REQUEST_CANCEL, /* of the message's id */
    REQUEST_CHECK,  /* whether the spool takes messages */
    REQUEST_KIND_COUNT,
};

enum format {
    FORMAT_JSON,
    FORMAT_TEXT,
    FORMAT_PROMETHEUS, /* only for a status */
    FORMAT_COUNT,
};

struct request {
    enum request_kind kind;
    enum format format;
    struct span bookmark; /* where an earlier answer has stopped */
    /* The line and the body together. 0 while the line is not whole. While it is more than the
     * input holds, the body's size is known, but its bytes must not be read. */
    size_t size_bytes;
    struct message message;
    /* What the message's spans point into, but for the body: names first, and then the headers. */
    char names[6 * (MESSAGE_MAX_NAME_BYTES + 1)];
    char headers[MESSAGE_MAX_PROPERTIES_BYTES];
};

/* Reads the request at the start of `input`. It checks the syntax, and not the message. */
bool request_parse(struct span input, struct request *request, struct error *error);

void request_add_send(struct buffer *out, const struct message *message);
/* Any other kind. */
void request_add_query(struct buffer *out, const struct request *request);

#endif
