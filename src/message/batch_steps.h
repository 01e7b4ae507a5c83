/* Writes and reads the header tarry-batch, which gives the sequence number of each reading in a
 * batch. It lists the steps from one number to the next, starting from 0, and writes a step that
 * repeats as STEPxTIMES. So "17,1x3,5" means 17, 18, 19, 20 and 25. */
#ifndef TARRY_MESSAGE_BATCH_STEPS_H
#define TARRY_MESSAGE_BATCH_STEPS_H

#include "base/buffer.h"

/* A zeroed writer is empty. Its owner frees `text`. */
struct steps_writer {
    struct buffer text;
    size_t item_start; /* in the text, of the last item */
    uint64_t seq;
    uint64_t step;
    unsigned times;
};

/* The numbers have to rise. */
void steps_writer_add(struct steps_writer *writer, uint64_t seq);

/* Start with only `rest`, which is the header's text. */
struct steps_reader {
    struct span rest;
    int64_t seq; /* the number that was read last */
    int64_t step;
    int64_t times_left;
    bool is_broken;
};

/* Moves `seq` on. Returns false at the end, or if the text is broken. A short text can stand for
 * very many numbers, so the caller has to set its own limit. */
bool steps_reader_next(struct steps_reader *reader);

#endif
