/* The commands of the command line. Each reads its flags, calls the module that does the work, and
 * prints the result. See docs/command-line.md. */
#ifndef TARRY_CLI_CLI_H
#define TARRY_CLI_CLI_H

#include "cli/options.h"
#include "settings/loader.h"

bool cli_run(const struct options *options, struct error *error);
bool cli_send(const struct options *options, struct error *error);
bool cli_listen(const struct options *options, struct error *error);
bool cli_cancel(const struct options *options, struct error *error);
bool cli_list(const struct options *options, struct error *error);
bool cli_status(const struct options *options, struct error *error);
bool cli_check(const struct options *options, struct error *error);
bool cli_unpark(const struct options *options, struct error *error);
bool cli_setup(const struct options *options, struct error *error);
bool cli_reload(const struct options *options, struct error *error);
bool cli_push(const struct options *options, struct error *error);
bool cli_csr(const struct options *options, struct error *error);
bool cli_fleet(const struct options *options, struct error *error);
bool cli_results(const struct options *options, struct error *error);

/* Sends the message, and prints its id. If it has no body, that comes from standard input. With
 * --wait, it goes straight to the broker. */
bool cli_send_message(const struct options *options, struct message *message, struct error *error);

enum target cli_target(const struct options *options);
/* Reads a flag with a duration of at least 1s. Leaves `*duration_ms` alone if there is no text. */
bool cli_read_duration(const char *flag, const char *text, int64_t *duration_ms,
                       struct error *error);
/* Reads the flags that give a message its delay, its expiry and its time in a batch. */
bool cli_read_times(const struct options *options, struct message *message, struct error *error);
/* Loads the configuration with its secrets. Call loaded_free() whatever the result. */
bool cli_load_login(const struct options *options, struct loaded *login, struct error *error);

#endif
