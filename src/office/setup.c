#include "office/setup.h"

#include "base/text.h"
#include "delay/ladder.h"
#include "fleet/definitions.h"
#include "fleet/device_list.h"
#include "fleet/group_bindings.h"
#include "fleet/history_topology.h"
#include "fleet/pattern.h"
#include "fleet/shield.h"
#include "office/declare_topology.h"
#include "office/policies.h"
#include "office/prune.h"
#include "office/setup_groups.h"
#include "office/setup_history.h"
#include "runtime/print.h"
#include "runtime/report.h"
#include "settings/loader.h"

#include <string.h>

/* What is set up goes to the broker, or with no client into the definitions. */
struct setup {
    const struct config *config; /* with no id settled */
    struct device_list devices;
    size_t cancel_queue_count; /* so many of the first devices have one */
    struct broker_client *client;
    struct definitions definitions;
    struct buffer policies; /* commands to print at the end */
    struct buffer out;
};

static bool add_topology(struct setup *setup, const struct topology *topology,
                         struct channel_memory *learnt, struct error *error)
{
    if (setup->client)
        return declare_topology(setup->client, topology, learnt, error);
    definitions_add_topology(&setup->definitions, topology);
    return true;
}

/* What is passed to the declarer is certain only after end_declaring(). */
static bool begin_declaring(struct setup *setup, struct declarer *declarer, struct error *error)
{
    if (!setup->client) {
        *declarer = definitions_declarer(&setup->definitions);
        return true;
    }
    *declarer = channel_declarer(broker_client_channel(setup->client, CLIENT_READER));
    return broker_client_prepare_empty(setup->client, CLIENT_READER, error);
}

static bool end_declaring(struct setup *setup, struct error *error)
{
    return !setup->client || broker_client_prepare_again(setup->client, CLIENT_READER, error);
}

/* Frees the pattern. */
static void add_shield(struct setup *setup, struct buffer *pattern)
{
    if (setup->client)
        policies_add_shield(&setup->policies, setup->config, buffer_span(pattern));
    else
        definitions_add_shield(&setup->definitions, buffer_span(pattern));
    if (pattern->failed)
        buffer_fail(&setup->out);
    buffer_free(pattern);
}

static bool prune(struct setup *setup, struct error *error)
{
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        const struct destination *destination = &setup->config->destinations[target];
        struct prune_counts counts = {0};
        if (destination->scheme != SCHEME_LADDER)
            continue;
        if (!prune_ladder(setup->client, destination, &counts, error))
            return false;
        buffer_printf(&setup->out, "deleted %u unused queues of the ladder %s\n",
                      counts.deleted_count, destination->prefix);
        if (counts.is_unfinished)
            buffer_add_text(&setup->out,
                            "  Messages wait on it, so the levels below them are kept. "
                            "Run this again once they have arrived.\n");
        if (!print_and_clear(&setup->out, error))
            return false;
    }
    return true;
}

static bool add_destination(struct setup *setup, enum target target, struct error *error)
{
    const struct destination *destination = &setup->config->destinations[target];
    struct buffer *out = &setup->out;
    struct channel_memory learnt = {0};
    if (!add_topology(setup, &(struct topology){.destination = destination}, &learnt, error))
        return false;
    if (!setup->client)
        return true;
    buffer_printf(out, "exchange %s is ready", destination->exchange);
    if (destination->scheme == SCHEME_LADDER)
        buffer_printf(out, ", and its ladder starts at %s.in", destination->prefix);
    else if (destination->scheme == SCHEME_QUEUES)
        buffer_printf(out, ", and delays go through %s-exchange", destination->prefix);
    buffer_add_byte(out, '\n');
    if (learnt.differs)
        buffer_add_text(out, "  It was there already with other settings, and is used as it is.\n");
    if (learnt.differs && destination_parks(destination))
        policies_add_parking(out, setup->config, destination);
    return print_and_clear(out, error);
}

static bool add_queue(struct setup *setup, const struct config *device, struct error *error)
{
    const struct topology topology = {.destination = &device->destinations[TARGET_COMMANDS],
                                      .queue = device->commands.queue,
                                      .keys = device->commands.keys,
                                      .is_queue_alone = true};
    struct channel_memory learnt = {0};
    if (!add_topology(setup, &topology, &learnt, error))
        return false;
    if (shield_needs_one_for_each_device(setup->config)) {
        struct buffer pattern = {0};
        pattern_add_choice(&pattern, span_of(device->commands.queue), SHIELD_QUEUE_TAIL);
        add_shield(setup, &pattern);
    }
    if (setup->client)
        buffer_printf(&setup->out, "queue %s is ready\n", device->commands.queue);
    return print_and_clear(&setup->out, error);
}

/* Commands work without a cancel queue, so a broker's limit on queues is no failure here. */
static bool add_cancel_queue(struct setup *setup, const struct config *device)
{
    if (!TARRY_WITH_CANCEL_QUEUE || !device->commands.cancel_queue)
        return false;
    const struct topology topology = {.destination = &device->destinations[TARGET_COMMANDS],
                                      .queue = device->commands.cancel_queue,
                                      .keys = device->commands.keys,
                                      .is_for_cancels = true,
                                      .is_queue_alone = true};
    struct channel_memory learnt;
    struct error error;
    if (declare_topology(setup->client, &topology, &learnt, &error))
        return true;
    report("warning: cannot make the cancel queue %s: %s", topology.queue, error.text);
    return false;
}

/* Is handed each listed device, with its configuration. */
typedef bool device_step(struct setup *setup, const struct listed_device *listed,
                         const struct config *device, struct error *error);

static bool for_each_device(struct setup *setup, device_step *step, struct error *error)
{
    for (size_t i = 0; i < setup->devices.count; i++) {
        const struct listed_device *listed = &setup->devices.items[i];
        struct config device;
        bool is_done = device_list_configure(setup->config, listed->id, &device, error) &&
                       step(setup, listed, &device, error);
        config_free(&device);
        if (!is_done)
            return false;
    }
    return true;
}

static bool add_cancel_queue_of(struct setup *setup, const struct listed_device *listed,
                                const struct config *device, struct error *error)
{
    (void)error;
    bool has_none_failed = listed == &setup->devices.items[setup->cancel_queue_count];
    if (has_none_failed && add_cancel_queue(setup, device))
        setup->cancel_queue_count++;
    return true;
}

static bool check_device(struct setup *setup, const struct listed_device *listed,
                         const struct config *device, struct error *error)
{
    (void)listed;
    return !TARRY_WITH_GROUPS || !setup->devices.has_groups || setup_groups_check(device, error);
}

static bool add_device(struct setup *setup, const struct listed_device *listed,
                       const struct config *device, struct error *error)
{
    /* All devices have a shared queue in common. */
    bool has_new_queue = listed == setup->devices.items || !setup->config->commands.shared;
    if (has_new_queue && !add_queue(setup, device, error))
        return false;
    if (!setup->client)
        definitions_add_permissions(&setup->definitions, device);
    return true;
}

static bool add_groups_of(struct setup *setup, const struct listed_device *listed,
                          const struct config *device, struct error *error)
{
    bool has_cancel_queue = (size_t)(listed - setup->devices.items) < setup->cancel_queue_count;
    if (setup->client)
        return setup_groups_apply(setup->client, device, listed->groups, has_cancel_queue, error);
    group_bindings_declare(device, listed->groups,
                           group_bindings_exchange(device, GROUPS_SUFFIX).text, false,
                           definitions_declarer(&setup->definitions));
    return true;
}

static bool add_groups(struct setup *setup, struct error *error)
{
    if (!TARRY_WITH_GROUPS || !setup->devices.has_groups)
        return true;
    if (!for_each_device(setup, add_groups_of, error))
        return false;
    if (setup->client)
        setup_groups_describe(&setup->devices, &setup->out);
    return true;
}

static bool add_history_of(struct setup *setup, const struct listed_device *listed,
                           const struct config *device, struct error *error)
{
    (void)listed;
    struct declarer declarer;
    if (!history_needs_device_routes(device))
        return true;
    if (!begin_declaring(setup, &declarer, error))
        return false;
    history_declare_device_routes(device, declarer);
    return end_declaring(setup, error);
}

static bool add_history(struct setup *setup, const struct config *own, struct error *error)
{
    if (!TARRY_WITH_OFFICE || !setup->config->office.history_ms)
        return true;
    if (!setup->client) {
        history_declare_stream(setup->config, definitions_declarer(&setup->definitions));
        history_declare_routes(setup->config, definitions_declarer(&setup->definitions));
    } else if (!setup_history_declare(setup->client, setup->config, &setup->out)) {
        return true;
    }
    if (setup->devices.count)
        return for_each_device(setup, add_history_of, error);
    return add_history_of(setup, NULL, own, error);
}

static bool add_parked_copies(struct setup *setup, struct error *error)
{
    struct declarer declarer;
    if (!begin_declaring(setup, &declarer, error))
        return false;
    ladder_declare_parked_copies(&setup->config->destinations[TARGET_COMMANDS], declarer);
    return end_declaring(setup, error);
}

static bool add_operators(struct setup *setup, const char *users, struct error *error)
{
    for (struct span rest = span_of(users); TARRY_WITH_OFFICE && rest.size;) {
        struct span user = span_cut(&rest, ',');
        if (!user.size || !text_is_plain(user) || user.data[0] == ' ')
            return FAIL(error, ERROR_USAGE,
                        "--operator: give users' names with commas between them");
        for (size_t i = 0; i < setup->devices.count; i++)
            if (span_is(user, setup->devices.items[i].id))
                return FAIL(error, ERROR_USAGE, "--operator: %.*s is a device", SPAN_ARGS(user));
        definitions_add_operator(&setup->definitions, setup->config, user);
    }
    return true;
}

static bool load_devices(struct setup *setup, const struct setup_request *request,
                         struct error *error)
{
    const struct config *config = setup->config;
    if (!config->commands.shared && !strstr(config->commands.queue, "<id>"))
        return FAIL(error, ERROR_CONFIG,
                    "%s: [commands] queue has no <id>, so all devices would have the same; or set "
                    "shared = yes",
                    config->path);
    if (request->prints && config->destinations[TARGET_TELEMETRY].scheme == SCHEME_QUEUES)
        return FAIL(error, ERROR_CONFIG,
                    "%s: with scheme = queues devices declare queues, so no permissions can keep "
                    "them apart",
                    config->path);
    if (!device_list_load(&setup->devices, request->devices_path, error))
        return false;
    /* A bad id stops it before it has changed anything. */
    return for_each_device(setup, check_device, error);
}

static bool add_all(struct setup *setup, const struct config *own, struct error *error)
{
    struct buffer pattern = {0};
    shield_add_pattern(&pattern, setup->config);
    add_shield(setup, &pattern);
    if (!add_destination(setup, TARGET_TELEMETRY, error) ||
        !add_destination(setup, TARGET_COMMANDS, error))
        return false;
    if ((TARRY_WITH_OFFICE || TARRY_WITH_PUSH) && !add_parked_copies(setup, error))
        return false;
    if (setup->devices.count)
        return for_each_device(setup, add_device, error);
    if (own->commands.handlers)
        return add_queue(setup, own, error);
    return true;
}

static bool print_definitions(struct setup *setup, const struct config *own, const char *operators,
                              struct error *error)
{
    setup->definitions = (struct definitions){.vhost = setup->config->broker.urls.items[0].vhost};
    bool is_complete = add_all(setup, own, error) && add_history(setup, own, error) &&
                       add_groups(setup, error) && add_operators(setup, operators, error);
    definitions_finish(&setup->definitions, &setup->out);
    if (!is_complete)
        return false;
    if (setup->devices.has_groups)
        report("note: devices learn their groups only from tarry setup --devices without --print");
    return print_and_clear(&setup->out, error);
}

static bool declare(struct setup *setup, const struct config *own, bool prunes, struct error *error)
{
    if (TARRY_WITH_SMALL_LADDERS && prunes && !prune(setup, error))
        return false;
    if (!add_all(setup, own, error))
        return false;
    /* These queues come last, so that they cannot use up a broker's limit. */
    if (!add_history(setup, own, error) || !for_each_device(setup, add_cancel_queue_of, error))
        return false;
    if (!setup->devices.count && own->commands.handlers)
        add_cancel_queue(setup, own);
    if (!add_groups(setup, error))
        return false;
    buffer_add_text(&setup->out, "A policy for all queues can make messages early, or lose them. "
                                 "To shield these queues, run:\n");
    buffer_add(&setup->out, buffer_span(&setup->policies));
    if (setup->policies.failed)
        buffer_fail(&setup->out);
    return print_and_clear(&setup->out, error);
}

static bool connect_and_declare(struct setup *setup, const struct config *own,
                                const struct credentials *credentials, bool prunes,
                                struct error *error)
{
    struct broker_client client;
    bool is_done = broker_client_open(&client, own, credentials, error);
    setup->client = &client;
    if (is_done)
        is_done = declare(setup, own, prunes, error);
    setup->client = NULL;
    broker_client_close(&client);
    return is_done;
}

/* `own` becomes the configuration with this machine's id settled. */
static bool run(struct setup *setup, const struct setup_request *request, struct loaded *own,
                struct error *error)
{
    if (request->devices_path && !load_devices(setup, request, error))
        return false;
    /* Printing for a fleet takes no id of its own, and so no certificate. */
    if (request->prints && request->devices_path)
        return print_definitions(setup, &own->config, request->operators, error);

    if (!loader_load(own, &(struct load_plan){.path = request->config_path}, error))
        return false;
    if (request->prints)
        return print_definitions(setup, &own->config, request->operators, error);
    return connect_and_declare(setup, &own->config, &own->credentials, request->prunes, error);
}

bool setup_run(const struct setup_request *request, struct error *error)
{
    struct config shared;
    struct loaded own = {0};
    struct setup setup = {.config = &shared};
    bool is_done = config_load(&shared, request->config_path, CONFIG_FOR_BROKER, error);
    if (is_done)
        is_done = run(&setup, request, &own, error);
    device_list_free(&setup.devices);
    buffer_free(&setup.policies);
    buffer_free(&setup.out);
    loaded_free(&own);
    config_free(&shared);
    return is_done;
}
