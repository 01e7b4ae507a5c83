#include "cli/cli.h"

#include "fleet/definitions.h"
#include "fleet/device_list.h"
#include "fleet/pattern.h"
#include "fleet/shield.h"
#include "office/errand.h"
#include "office/policies.h"

#include <string.h>

/* What is set up goes to the broker, or with no errand into the definitions. */
struct setup {
    const struct config *config; /* with no id settled */
    struct device_list devices;
    struct errand *errand;
    struct definitions definitions;
    struct buffer policies; /* commands to print at the end */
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

/* Frees the pattern. */
static void add_shield(struct setup *setup, struct buffer *pattern)
{
    if (setup->errand)
        policies_add_shield(&setup->policies, setup->config, buffer_span(pattern));
    else
        definitions_add_shield(&setup->definitions, buffer_span(pattern));
    setup->out.failed |= pattern->failed;
    buffer_free(pattern);
}

static bool prune(struct setup *setup, struct error *error)
{
    for (int target = 0; target < TARGET_COUNT; target++) {
        const struct destination *destination = &setup->config->destinations[target];
        struct pruning counts = {0};
        if (destination->scheme != SCHEME_LADDER)
            continue;
        if (!errand_prune(setup->errand, destination, &counts, error))
            return false;
        buffer_printf(&setup->out, "deleted %u unused queues of the ladder %s\n",
                      counts.deleted_count, destination->prefix);
        if (counts.is_unfinished)
            buffer_add_text(&setup->out,
                            "  Messages wait on it, so the levels below them are kept. "
                            "Run this again once they have arrived.\n");
        if (!cli_print(&setup->out, error))
            return false;
    }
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
        policies_add_parking(out, setup->config, destination);
    return cli_print(out, error);
}

static bool add_queue(struct setup *setup, const struct config *device, struct error *error)
{
    const struct topology topology = {.destination = &device->destinations[TARGET_COMMANDS],
                                      .queue = device->commands.queue,
                                      .keys = device->commands.keys,
                                      .is_queue_alone = true};
    bool differs;
    if (!add_topology(setup, &topology, &differs, error))
        return false;
    if (shield_needs_one_for_each_device(setup->config)) {
        struct buffer pattern = {0};
        pattern_add_choice(&pattern, span_of(device->commands.queue), "$");
        add_shield(setup, &pattern);
    }
    if (setup->errand)
        buffer_printf(&setup->out, "queue %s is ready\n", device->commands.queue);
    return cli_print(&setup->out, error);
}

/* With no `setup` it only checks them. */
static bool add_devices(const struct config *config, const struct device_list *devices,
                        struct setup *setup, struct error *error)
{
    bool going = true;
    for (size_t i = 0; going && i < devices->count; i++) {
        struct config device;
        going = device_list_configure(config, devices->ids[i], &device, error) &&
                (!setup || (i && config->commands.shared) || add_queue(setup, &device, error));
        if (going && setup && !setup->errand)
            definitions_add_permissions(&setup->definitions, &device);
        config_free(&device);
    }
    return going;
}

static bool load_devices(struct setup *setup, const struct options *options, struct error *error)
{
    const struct config *config = setup->config;
    if (!config->commands.shared && !strstr(config->commands.queue, "<id>"))
        return FAIL(error, ERROR_CONFIG,
                    "%s: [commands] queue has no <id>, so all devices would have the same; or set "
                    "shared = yes",
                    config->path);
    if (options->values[OPTION_PRINT] &&
        config->destinations[TARGET_TELEMETRY].scheme == SCHEME_QUEUES)
        return FAIL(error, ERROR_CONFIG,
                    "%s: with scheme = queues devices declare queues, so no permissions can keep "
                    "them apart",
                    config->path);
    return device_list_load(&setup->devices, options->values[OPTION_DEVICES], error) &&
           add_devices(config, &setup->devices, NULL, error);
}

static bool add_all(struct setup *setup, const struct config *own, struct error *error)
{
    struct buffer pattern = {0};
    shield_add_pattern(&pattern, setup->config);
    add_shield(setup, &pattern);
    if (!add_destination(setup, TARGET_TELEMETRY, error) ||
        !add_destination(setup, TARGET_COMMANDS, error))
        return false;
    if (setup->devices.count)
        return add_devices(setup->config, &setup->devices, setup, error);
    return !own->commands.handlers || add_queue(setup, own, error);
}

static bool print_definitions(struct setup *setup, const struct config *own, struct error *error)
{
    setup->definitions.vhost = setup->config->broker.urls.items[0].vhost;
    bool is_complete = add_all(setup, own, error);
    definitions_finish(&setup->definitions, &setup->out);
    return is_complete && cli_print(&setup->out, error);
}

static bool declare(struct setup *setup, const struct credentials *credentials, bool prunes,
                    struct error *error)
{
    if (!errand_open(&setup->errand, credentials, error))
        return false;
    if (TARRY_WITH_SMALL_LADDERS && prunes && !prune(setup, error))
        return false;
    if (!add_all(setup, &credentials->config, error))
        return false;
    buffer_add_text(&setup->out, "A policy for all queues can make messages early, or lose them. "
                                 "To shield these queues, run:\n");
    buffer_add(&setup->out, buffer_span(&setup->policies));
    setup->out.failed |= setup->policies.failed;
    return cli_print(&setup->out, error);
}

bool cli_setup(const struct options *options, struct error *error)
{
    const char *const *values = options->values;
    if (values[OPTION_PRUNE] && !TARRY_WITH_SMALL_LADDERS)
        return FAIL(error, ERROR_USAGE, "--prune: this build of tarry leaves that feature out");
    if (values[OPTION_PRUNE] && values[OPTION_PRINT])
        return FAIL(error, ERROR_USAGE,
                    "--prune changes the broker, and --print does not; choose one");

    struct credentials credentials = {0};
    struct config config;
    struct setup setup = {.config = &config};
    bool done = config_load(&config, values[OPTION_CONFIG], CONFIG_FOR_BROKER, error) &&
                (!values[OPTION_DEVICES] || load_devices(&setup, options, error));
    /* Printing for a fleet takes no id of its own, and so no certificate. */
    if (done && !(values[OPTION_PRINT] && values[OPTION_DEVICES]))
        done = credentials_load(&credentials, values[OPTION_CONFIG], error);
    if (done && values[OPTION_PRINT])
        done = print_definitions(&setup, &credentials.config, error);
    else if (done)
        done = declare(&setup, &credentials, values[OPTION_PRUNE] != NULL, error);
    errand_close(setup.errand);
    device_list_free(&setup.devices);
    buffer_free(&setup.policies);
    buffer_free(&setup.out);
    credentials_free(&credentials);
    config_free(&config);
    return done;
}
