#include "office/direct_command.h"

#include "delay/timing.h"
#include "fleet/history_topology.h"
#include "office/device_report.h"
#include "office/listen.h"
#include "office/parking_watch.h"
#include "platform/clock.h"
#include "runtime/report.h"
#include "uplink/router.h"

/* Sending */

static bool publish(struct broker_client *client, const struct direct_command *command,
                    const struct message *message, struct error *error)
{
    const struct destination *destination = &command->config->destinations[TARGET_COMMANDS];
    if (!broker_client_prepare_to_use(client, CLIENT_SENDER,
                                      (struct topology){.destination = destination}, error))
        return false;
    struct parking_watch watch;
    parking_watch_start(&watch, client, destination);
    router_send_one(broker_client_channel(client, CLIENT_SENDER), destination,
                    broker_client_origin(client), message);
    if (!broker_client_await_confirm(client, message->body.size, error) ||
        !command->take_confirm(command->owner, error))
        return false;
    if (parking_watch_is_parked(&watch, message))
        return FAIL_WITH_HINT(error, ERROR_NO_DEVICE,
                              "correct the key, or run tarry setup --devices for a new device",
                              "no device takes commands with the key '%.*s', so the broker parks "
                              "this one",
                              SPAN_ARGS(message->key));
    return true;
}

static bool send_message(const struct direct_command *command, const struct message *message,
                         struct error *error)
{
    struct broker_client client;
    bool is_sent = broker_client_open(&client, command->config, command->credentials, error) &&
                   publish(&client, command, message, error);
    broker_client_close(&client);
    return is_sent;
}

/* Waiting */

struct waiting {
    const struct direct_command *command;
    struct message message;
    struct report_collector collector;
    bool is_sent;
    bool is_over;
};

static bool take_report(void *owner, const struct device_report *report, struct error *error)
{
    struct waiting *waiting = owner;
    const struct direct_command *command = waiting->command;
    const struct message *message = &waiting->message;
    if (report->is_health)
        return true;
    bool is_own = span_equals(buffer_span(&report->correlation_id), message->correlation_id);
    struct device_answer answer;
    bool is_taken = device_answer_read(&answer, buffer_span(&report->device),
                                       buffer_span(&report->body), error);
    struct span id = message->cancels.size ? message->cancels : message->id;
    if (is_taken && (is_own || span_equals(answer.id, id)))
        is_taken = command->take_answer(command->owner, &answer, is_own, &waiting->is_over, error);
    device_answer_free(&answer);
    return is_taken;
}

static bool is_done(const void *owner)
{
    const struct waiting *waiting = owner;
    return waiting->is_over || report_collector_has_failed(&waiting->collector);
}

/* It has a connection of its own, so that waiting for the confirm misses no answer. */
static bool begin(void *owner, struct error *error)
{
    struct waiting *waiting = owner;
    waiting->is_sent = send_message(waiting->command, &waiting->message, error);
    return waiting->is_sent;
}

static bool listen_for_answers(struct waiting *waiting, struct error *error)
{
    const struct direct_command *command = waiting->command;
    const struct config *config = command->config;
    const struct destination *telemetry = &config->destinations[TARGET_TELEMETRY];
    /* A direct exchange has no wildcard, so there only a single device's answer can be seen. */
    struct config scratch = {0};
    const char *device = telemetry->type == EXCHANGE_DIRECT
                             ? config_printf(&scratch, "%.*s", SPAN_ARGS(command->message.key))
                             : "#";
    struct name history = history_name(config);
    bool may_use_history = TARRY_WITH_OFFICE && config->office.history_ms &&
                           (destination_parks(telemetry) || !history_needs_device_routes(config));
    const struct listener listener = {
        .destination = telemetry,
        .key = config_replace(&scratch, config->commands.results_key_template, "<id>", device),
        .stream = may_use_history ? &history : NULL,
        .end_ms = clock_uptime_ms() + command->wait_ms,
        .callbacks = report_collector_callbacks(&waiting->collector),
        .owner = waiting,
        .is_done = is_done,
        .begin = begin,
    };
    bool has_waited = listen_run(&listener, config, command->credentials, error);
    config_free(&scratch);
    return has_waited;
}

static bool send_and_wait(const struct direct_command *command, struct error *error)
{
    struct message_id correlation_id = message_make_id();
    struct waiting waiting = {
        .command = command,
        .message = command->message,
        .collector = {.config = command->config, .take = take_report, .owner = &waiting},
    };
    waiting.message.correlation_id = span_of(correlation_id.text);
    bool has_waited = listen_for_answers(&waiting, error);
    /* What has become of the command is then as unknown as after any wait that runs out. */
    if (!has_waited && waiting.is_sent) {
        report("%s", error_describe(error).text);
        has_waited = true;
    }
    if (report_collector_has_failed(&waiting.collector)) {
        *error = waiting.collector.error;
        has_waited = false;
    }
    report_collector_free(&waiting.collector);
    return has_waited;
}

bool direct_command_run(const struct direct_command *command, struct error *error)
{
    const struct message *message = &command->message;
    int64_t longest_ms =
        destination_longest_delay_ms(&command->config->destinations[TARGET_COMMANDS]);
    if (!message_check(message, error))
        return false;
    if (timing_broker_wait_ms(message, message->accepted) > longest_ms)
        return FAIL(error, ERROR_USAGE,
                    "the delay is longer than [commands] max_delay; --hold lets the device wait");
    if (command->wait_ms && !*command->config->commands.results_key)
        return FAIL(error, ERROR_CONFIG, "%s: with an empty [commands] results, no answer can come",
                    command->config->path);
    return command->wait_ms ? send_and_wait(command, error) : send_message(command, message, error);
}
