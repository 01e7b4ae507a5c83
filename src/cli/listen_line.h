/* Prints one line of `tarry listen`. That shows the whole message if `batch` is NULL, and otherwise
 * the reading that the batch is at. See docs/command-line.md. */
#ifndef TARRY_CLI_LISTEN_LINE_H
#define TARRY_CLI_LISTEN_LINE_H

#include "cli/heard_message.h"
#include "cli/unpacked_batch.h"

enum {
    /* Of a body that is not printed whole. */
    LISTEN_LINE_SHOWN_BYTES = 1024 * 1024,
};

bool listen_line_print_text(const struct heard_message *message, const struct unpacked_batch *batch,
                            struct error *error);
bool listen_line_print_json(const struct heard_message *message, const struct unpacked_batch *batch,
                            struct error *error);

#endif
