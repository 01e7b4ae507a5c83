#include "cli/cli.h"

#include "cli/parking.h"
#include "fleet/definitions.h"
#include "fleet/roster.h"
#include "link/errand.h"

#include <string.h>

/* What is set up goes to the broker, or with no errand into the definitions. */
struct setup {
    const struct config *config; /* with no id settled */
    struct roster roster;
    struct errand *errand;
    struct definitions definitions;
    struct buffer out;
};

static bool add_topology(struct setup *setup, const struct topology *topology, bool *differs,
                         struct error *error)
{
    if (setup->errand)
        return errand_declare(setup->errand, topology, differs, error);
    definitions_add_topology(&setup->definitions, topology);
    return true;
}

static bool add_destination(struct setup *setup, enum target target, struct error *error)
{
    const struct destination *destination = &setup->config->destinations[target];
    struct buffer *out = &setup->out;
    bool differs = false;
    if (!add_topology(setup, &(struct topology){.destination = destination}, &differs, error))
        return false;
    if (!setup->errand)
        return true;
    buffer_printf(out, "exchange %s is ready", destination->exchange);
    if (destination->scheme == SCHEME_LADDER)
        buffer_printf(out, ", and its ladder starts at %s.in", destination->prefix);
    else if (destination->scheme == SCHEME_QUEUES)
        buffer_printf(out, ", and delays go through %s-exchange", destination->prefix);
    buffer_add_byte(out, '\n');
    if (differs)
        buffer_add_text(out, "  It was there already with other settings, and is used as it is.\n");
    if (differs && destination_parks(destination))
        parking_add_policy(out, setup->config, destination);
    return cli_print(out, error);
}

static bool add_queue(struct setup *setup, const struct config *device, struct error *error)
{
    const struct topology topology = {&device->destinations[TARGET_COMMANDS], device->command_queue,
                                      device->command_keys, .is_queue_alone = true};
    bool differs;
    if (!add_topology(setup, &topology, &differs, error))
        return false;
    if (setup->errand)
        buffer_printf(&setup->out, "queue %s is ready\n", device->command_queue);
    return cli_print(&setup->out, error);
}

/* With no `setup` it only checks them. */
static bool add_devices(const struct config *config, const struct roster *roster,
                        struct setup *setup, struct error *error)
{
    bool going = true;
    for (size_t i = 0; going && i < roster->count; i++) {
        struct config device;
        going = roster_device(config, roster->ids[i], &device, error) &&
                (!setup || (i && config->shared) || add_queue(setup, &device, error));
        if (going && setup && !setup->errand)
            definitions_add_permissions(&setup->definitions, &device);
        config_free(&device);
    }
    return going;
}

static bool load_roster(struct setup *setup, const struct options *options, struct error *error)
{
    const struct config *config = setup->config;
    if (!config->shared && !strstr(config->command_queue, "<id>"))
        return FAIL(error, EX_CONFIG,
                    "%s: [commands] queue has no <id>, so all devices would have the same; or set "
                    "shared = yes",
                    config->path);
    if (options->values[OPTION_PRINT] &&
        config->destinations[TARGET_TELEMETRY].scheme == SCHEME_QUEUES)
        return FAIL(error, EX_CONFIG,
                    "%s: with scheme = queues devices declare queues, so no permissions can keep "
                    "them apart",
                    config->path);
    return roster_load(&setup->roster, options->values[OPTION_DEVICES], error) &&
           add_devices(config, &setup->roster, NULL, error);
}

static bool add_all(struct setup *setup, const struct config *own, struct error *error)
{
    return add_destination(setup, TARGET_TELEMETRY, error) &&
           add_destination(setup, TARGET_COMMANDS, error) &&
           (setup->roster.count ? add_devices(setup->config, &setup->roster, setup, error)
                                : !own->handlers || add_queue(setup, own, error));
}

bool cli_setup(const struct options *options, struct error *error)
{
    const char *const *values = options->values;
    struct credentials credentials = {0};
    struct config config;
    struct setup setup = {.config = &config};
    bool done = config_load(&config, values[OPTION_CONFIG], CONFIG_FOR_BROKER, error) &&
                (!values[OPTION_DEVICES] || load_roster(&setup, options, error));
    /* Printing for a fleet takes no id of its own, and so no certificate. */
    if (done && !(values[OPTION_PRINT] && values[OPTION_DEVICES]))
        done = credentials_load(&credentials, values[OPTION_CONFIG], error);
    if (done) {
        setup.definitions.vhost = config.urls.items[0].vhost;
        done = (values[OPTION_PRINT] || errand_open(&setup.errand, &credentials, error)) &&
               add_all(&setup, &credentials.config, error);
        definitions_finish(&setup.definitions, &setup.out);
    }
    done = done && (!values[OPTION_PRINT] || cli_print(&setup.out, error));
    errand_close(setup.errand);
    roster_free(&setup.roster);
    buffer_free(&setup.out);
    credentials_free(&credentials);
    config_free(&config);
    return done;
}
