/* Keeps the start and the end of a program's output, however long that is. The start says what the
 * program set out to do, and the end says what went wrong. */
#ifndef TARRY_BASE_KEPT_OUTPUT_H
#define TARRY_BASE_KEPT_OUTPUT_H

#include "base/span.h"

enum {
    KEPT_OUTPUT_BYTES = 1024,
};

/* A zeroed one is empty. */
struct kept_output {
    uint64_t left_out_bytes;
    size_t size;
    char bytes[KEPT_OUTPUT_BYTES];
};

void kept_output_add(struct kept_output *output, struct span more);
/* Call it after the last addition. If anything was left out, it puts a line in the gap that says
 * how much, and drops the pieces of characters on both sides of it. */
void kept_output_finish(struct kept_output *output);

struct span kept_output_text(const struct kept_output *output);
/* Returns the last lines, short enough for a line of the log. */
struct span kept_output_excerpt(const struct kept_output *output);

#endif
