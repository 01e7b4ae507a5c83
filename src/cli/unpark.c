#include "cli/cli.h"
#include "office/errand.h"

static bool unpark(struct errand *errand, const struct destination *destination,
                   struct error *error)
{
    struct unparking counts = {0};
    if (!errand_unpark(errand, destination, &counts, error))
        return FAIL_WITHIN(error, "%u are published again, and the rest stay parked",
                           counts.moved_count);

    struct buffer text = {0};
    buffer_printf(&text, "%u published again to %s\n", counts.moved_count, destination->exchange);
    if (counts.parked_count)
        buffer_printf(&text, "%u are parked still, since no queue is bound for their keys\n",
                      counts.parked_count);
    bool printed = cli_print(&text, error);
    buffer_free(&text);
    return printed;
}

bool cli_unpark(const struct options *options, struct error *error)
{
    struct credentials credentials;
    struct errand *errand = NULL;
    const struct destination *destination =
        &credentials.config
             .destinations[options->values[OPTION_COMMAND] ? TARGET_COMMANDS : TARGET_TELEMETRY];
    bool done =
        credentials_load(&credentials, options->values[OPTION_CONFIG], error) &&
        (destination_parks(destination) ||
         FAIL(error, ERROR_CONFIG, "nothing is parked without scheme = ladder and park = yes")) &&
        errand_open(&errand, &credentials, error) && unpark(errand, destination, error);
    errand_close(errand);
    credentials_free(&credentials);
    return done;
}
