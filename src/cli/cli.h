/* The commands of the command line. See docs/command-line.md. */
#ifndef TARRY_CLI_CLI_H
#define TARRY_CLI_CLI_H

#include "cli/options.h"
#include "config/config.h"

bool cli_send(const struct options *options, struct error *error);
bool cli_listen(const struct options *options, struct error *error);
bool cli_setup(const struct options *options, struct error *error);
bool cli_cancel(const struct options *options, struct error *error);
bool cli_list(const struct options *options, struct error *error);
bool cli_status(const struct options *options, struct error *error);
bool cli_check(const struct options *options, struct error *error);
bool cli_unpark(const struct options *options, struct error *error);

/* Sends it, or with no body what is on standard input, and prints the ids. */
bool cli_send_message(const struct options *options, struct message *message, struct error *error);
/* Runs a command that needs none of the secrets. */
bool cli_with_config(const struct options *options,
                     bool (*run)(const struct config *config, const struct options *options,
                                 struct error *error),
                     struct error *error);
/* Writes `text` to standard output, and empties it. */
bool cli_print(struct buffer *text, struct error *error);

#endif
