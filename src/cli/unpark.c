#include "cli/cli.h"

#include "office/unpark.h"
#include "runtime/print.h"

static bool unpark_and_print(struct broker_client *client, const struct destination *destination,
                             struct error *error)
{
    struct unpark_counts counts = {0};
    if (!unpark_messages(client, destination, &counts, error))
        return FAIL_WITHIN(error, "%u are published again, and the rest stay parked",
                           counts.moved_count);
    struct buffer text = {0};
    buffer_printf(&text, "%u published again to %s\n", counts.moved_count, destination->exchange);
    if (counts.parked_count)
        buffer_printf(&text, "%u are parked still, since no queue is bound for their keys\n",
                      counts.parked_count);
    return print_and_free(&text, error);
}

static bool connect_and_unpark(const struct config *config, const struct credentials *credentials,
                               enum target target, struct error *error)
{
    const struct destination *destination = &config->destinations[target];
    if (!destination_parks(destination))
        return FAIL(error, ERROR_CONFIG,
                    "nothing is parked without scheme = ladder and park = yes");
    struct broker_client client;
    bool is_done = broker_client_open(&client, config, credentials, error);
    if (is_done)
        is_done = unpark_and_print(&client, destination, error);
    broker_client_close(&client);
    return is_done;
}

bool cli_unpark(const struct options *options, struct error *error)
{
    struct loaded login;
    bool is_done = cli_load_login(options, &login, error);
    if (is_done)
        is_done = connect_and_unpark(&login.config, &login.credentials, cli_target(options), error);
    loaded_free(&login);
    return is_done;
}
