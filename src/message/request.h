/* Reads and writes the requests that local programs send to the agent over its socket. A request is
 * one line of fields, which a body may follow. See docs/local-protocol.md. */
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
    REQUEST_CANCEL, /* cancels the message that has `message.id` */
    REQUEST_CHECK,  /* asks whether the spool takes messages */
    REQUEST_RELOAD,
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
    /* The size of the line and the body together, or 0 while the line is incomplete. If this is
     * more than the input holds, the body has not fully arrived, and its data is NULL. */
    size_t size_bytes;
    struct message message;
    /* The decoded text that the spans above point into. Only the body points into the input. */
    char names[6 * (MESSAGE_MAX_NAME_BYTES + 1)];
    size_t names_bytes; /* how much of `names` is in use */
    char headers[MESSAGE_MAX_PROPERTIES_BYTES];
};

/* Reads the request at the start of `input`. It checks the syntax, and not the message. */
bool request_parse(struct span input, struct request *request, struct error *error);

void request_add_send(struct buffer *out, const struct message *message);
/* Adds a request of any kind other than REQUEST_SEND. */
void request_add_query(struct buffer *out, const struct request *request);

#endif
