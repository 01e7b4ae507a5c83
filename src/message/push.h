/* The body of a push, which is the command that changes a device's settings and secrets. See
 * docs/wire-format.md. */
#ifndef TARRY_MESSAGE_PUSH_H
#define TARRY_MESSAGE_PUSH_H

#include "base/buffer.h"

enum {
    PUSH_MAX_BYTES = 256 * 1024,
    /* The device keeps the ids of what is in force in RAM, and names them in each health message.
     */
    PUSH_MAX_ID_BYTES = 63,
};

/* These numbers are stored. */
enum push_part {
    PUSH_SETTINGS = 0,
    PUSH_CA = 1,
    PUSH_CERT = 2,
    PUSH_PASSWORD = 3,
    PUSH_PART_COUNT,
};

struct push {
    int64_t made_ms;                    /* since 1970, by the sender's clock. It orders pushes */
    struct span parts[PUSH_PART_COUNT]; /* the data is NULL for a part that it does not change */
    bool resets;                        /* the other parts go back to the device's own files */
    bool is_spare;                      /* its password is only kept, for when it is needed */
};

const char *push_part_name(enum push_part part);
/* Whether its parts go together. */
bool push_check(const struct push *push, struct error *error);
void push_encode(struct buffer *out, const struct push *push);
/* The push points into `body`. No error quotes the body, which may hold a password. */
bool push_decode(struct span body, struct push *push, struct error *error);

#endif
