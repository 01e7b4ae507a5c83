/* Splits the body of a batch into its readings. Any publisher can claim to send a batch, so the
 * whole of it is checked first. See docs/wire-format.md. */
#ifndef TARRY_CLI_UNPACKED_BATCH_H
#define TARRY_CLI_UNPACKED_BATCH_H

#include "message/batch_steps.h"

struct unpacked_batch {
    size_t count;
    struct span columns; /* the header row of CSV; its data is NULL if there is none */

    /* Of the reading that unpacked_batch_next() has moved to. */
    size_t number; /* from 1 to `count` */
    int64_t seq;
    struct span line; /* without its newline */

    struct steps_reader steps;
    struct span rest;
    struct buffer expanded;
};

/* `steps` is the header tarry-batch. It and `body` must outlive the batch. Call
 * unpacked_batch_free() whatever the result. */
bool unpacked_batch_open(struct unpacked_batch *batch, struct span steps,
                         struct span content_encoding, struct span body, struct error *error);
/* Returns false after the last reading. */
bool unpacked_batch_next(struct unpacked_batch *batch);
void unpacked_batch_free(struct unpacked_batch *batch);

#endif
