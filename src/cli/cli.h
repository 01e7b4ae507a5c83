/* The commands of the command line. See docs/command-line.md. */
#ifndef TARRY_CLI_CLI_H
#define TARRY_CLI_CLI_H

#include "cli/options.h"

bool cli_send(const struct options *options, struct error *error);
bool cli_listen(const struct options *options, struct error *error);
bool cli_setup(const struct options *options, struct error *error);
bool cli_status(const struct options *options, struct error *error);

/* Writes `text` to standard output, and empties it. */
bool cli_print(struct buffer *text, struct error *error);

#endif
