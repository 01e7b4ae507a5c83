#include "cli/cli.h"

#include "link/errand.h"

#include <string.h>

/* Inside the shell's single quotes, with a backslash before each of `special`. */
static void add_quoted(struct buffer *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            buffer_add_text(out, "'\\'");
        else if (strchr(special, *text))
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, *text);
    }
}

/* An exchange's arguments cannot change, but a policy can stand in for them. */
static void add_parking_policy(struct buffer *out, const struct config *config,
                               const struct destination *destination)
{
    struct name parked = destination_name(destination, ".parked");
    buffer_add_text(
        out, "  To keep messages that no queue is bound for, run:\n  rabbitmqctl set_policy -p '");
    add_quoted(out, config->urls.items[0].vhost, "");
    buffer_add_text(out, "' --apply-to exchanges '");
    add_quoted(out, parked.text, "");
    buffer_add_text(out, "' '^");
    add_quoted(out, destination->exchange, "\\^$.|?*+()[]{}");
    buffer_add_text(out, "$' '{\"alternate-exchange\": \"");
    add_quoted(out, parked.text, "\"\\");
    buffer_add_text(out, "\"}'\n");
}

static bool declare_destination(const struct credentials *credentials, enum target target,
                                struct buffer *out, struct error *error)
{
    const struct destination *destination = &credentials->config.destinations[target];
    bool differs;
    if (!errand_declare(credentials, &(struct topology){.destination = destination}, &differs,
                        error))
        return false;
    if (destination->scheme == SCHEME_LADDER)
        buffer_printf(out, "exchange %s is ready, and its ladder starts at %s.in\n",
                      destination->exchange, destination->prefix);
    else
        buffer_printf(out, "exchange %s is ready, and delays go through %s-exchange\n",
                      destination->exchange, destination->prefix);
    if (differs)
        buffer_add_text(out, "  It was there already with other settings, and is used as it is.\n");
    if (differs && destination_parks(destination))
        add_parking_policy(out, &credentials->config, destination);
    return cli_print(out, error);
}

static bool declare_command_queue(const struct credentials *credentials, struct buffer *out,
                                  struct error *error)
{
    const struct config *config = &credentials->config;
    const struct topology topology = {&config->destinations[TARGET_COMMANDS], config->command_queue,
                                      config->command_keys, false};
    bool differs;
    if (!errand_declare(credentials, &topology, &differs, error))
        return false;
    buffer_printf(out, "queue %s is ready\n", config->command_queue);
    return cli_print(out, error);
}

bool cli_setup(const struct options *options, struct error *error)
{
    struct credentials credentials;
    struct buffer out = {0};
    bool done = credentials_load(&credentials, options->values[OPTION_CONFIG], error) &&
                declare_destination(&credentials, TARGET_TELEMETRY, &out, error) &&
                declare_destination(&credentials, TARGET_COMMANDS, &out, error) &&
                (!credentials.config.handlers || declare_command_queue(&credentials, &out, error));
    buffer_free(&out);
    credentials_free(&credentials);
    return done;
}
