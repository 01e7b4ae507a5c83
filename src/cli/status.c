#include "cli/cli.h"

#include "client/inquirer.h"

static bool show(const struct config *config, const struct options *options, struct error *error)
{
    struct inquirer inquirer;
    struct request request = {.kind = REQUEST_STATUS,
                              .format = options->values[OPTION_JSON]         ? FORMAT_JSON
                                        : options->values[OPTION_PROMETHEUS] ? FORMAT_PROMETHEUS
                                                                             : FORMAT_TEXT};
    struct buffer text = {0};
    bool running = inquirer_open(&inquirer, config, STATE_FOR_READING, error) &&
                   inquirer_ask(&inquirer, &request, &text, cli_print, error) &&
                   (inquirer.socket >= 0 ||
                    FAIL(error, EX_UNAVAILABLE, "the agent is not running: nothing listens on %s",
                         config->socket));
    inquirer_close(&inquirer);
    buffer_free(&text);
    return running;
}

bool cli_status(const struct options *options, struct error *error)
{
    if (options->values[OPTION_JSON] && options->values[OPTION_PROMETHEUS])
        return FAIL(error, EX_USAGE, "give --json or --prometheus, not both");
    return cli_with_config(options, show, error);
}
