#include "cli/cli.h"

#include "control/query_client.h"

static bool show(const struct config *config, const struct options *options, struct error *error)
{
    struct query_client client;
    struct request request = {.kind = REQUEST_STATUS,
                              .format = options->values[OPTION_JSON]         ? FORMAT_JSON
                                        : options->values[OPTION_PROMETHEUS] ? FORMAT_PROMETHEUS
                                                                             : FORMAT_TEXT};
    struct buffer text = {0};
    bool running = query_client_open(&client, config, STATE_FOR_READING, error) &&
                   query_client_ask(&client, &request, &text, cli_print, error) &&
                   (client.socket >= 0 ||
                    FAIL(error, ERROR_UNAVAILABLE,
                         "the agent is not running: nothing listens on %s", config->socket));
    query_client_close(&client);
    buffer_free(&text);
    return running;
}

bool cli_status(const struct options *options, struct error *error)
{
    if (options->values[OPTION_JSON] && options->values[OPTION_PROMETHEUS])
        return FAIL(error, ERROR_USAGE, "give --json or --prometheus, not both");
    return cli_with_config(options, show, error);
}
