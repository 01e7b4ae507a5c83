#include "office/direct_command.h"

#include "base/json_reader.h"
#include "base/units.h"
#include "delay/timing.h"
#include "office/broker_client.h"
#include "office/listen.h"
#include "platform/clock.h"
#include "uplink/router.h"

#include <string.h>

#define ID_MARK "<id>"

enum {
    MAX_ANSWER_BYTES = 64 * KIB,
};

/* Sending */

static bool await_confirm(struct broker_client *client, size_t body_bytes, struct error *error)
{
    /* That is enough for a link of 1 KB/s. */
    int64_t end_ms = broker_client_now_ms(client) + BROKER_CLIENT_PATIENCE_MS + (int64_t)body_bytes;
    struct frame frame;
    while (broker_client_next(client, &frame, end_ms, error)) {
        if (frame.method == AMQP_BASIC_RETURN_METHOD)
            return FAIL(error, ERROR_UNAVAILABLE,
                        "a binding of the delay scheme is missing, until tarry setup is run");
        if (frame.method == AMQP_BASIC_NACK_METHOD)
            return FAIL(error, ERROR_TRY_LATER, "a queue has rejected the command");
        if (frame.method == AMQP_BASIC_ACK_METHOD)
            return true;
    }
    return false;
}

static bool publish(struct broker_client *client, const struct config *config,
                    const struct message *message, struct error *error)
{
    const struct destination *destination = &config->destinations[TARGET_COMMANDS];
    const struct channel_plan plan = {
        .topology = {.destination = destination},
        .may_declare = config->broker.declare,
        .tries_own_settings = destination_parks(destination),
    };
    /* It declares the ladder only if a check finds a part of it missing. */
    const struct channel_memory memory = {.has_declared = true};
    if (!broker_client_prepare(client, CLIENT_SENDER, plan, memory, error))
        return false;
    router_send_one(broker_client_channel(client, CLIENT_SENDER), destination,
                    broker_client_origin(client), message);
    return await_confirm(client, message->body.size, error);
}

static bool send_message(const struct direct_command *command, const struct message *message,
                         struct error *error)
{
    struct broker_client client;
    bool is_sent = broker_client_open(&client, command->config, command->credentials, error) &&
                   publish(&client, command->config, message, error);
    broker_client_close(&client);
    return is_sent && command->take_confirm(command->owner, error);
}

/* Waiting */

struct waiting {
    const struct direct_command *command;
    struct message message;
    bool is_over;
    struct error error;
    struct buffer seen_ids; /* each between two newlines */

    bool is_answer; /* the delivery in hand */
    struct buffer id;
    struct buffer device;
    struct buffer body;
};

/* The broker checks a device's routing key, but not its app_id. */
static struct span device_of(const struct config *config, const struct delivery *delivery)
{
    const char *template = config->commands.results_key_template;
    const char *mark = strstr(template, ID_MARK);
    size_t other_bytes = strlen(template) - strlen(ID_MARK);
    if (!mark || delivery->key.size <= other_bytes)
        return delivery->app_id;
    return (struct span){delivery->key.data + (mark - template), delivery->key.size - other_bytes};
}

static void begin_delivery(void *owner, const struct delivery *delivery)
{
    struct waiting *waiting = owner;
    waiting->is_answer = span_is(delivery->type, RESULT_TYPE) &&
                         span_equals(delivery->correlation_id, waiting->message.correlation_id) &&
                         delivery->body_size <= MAX_ANSWER_BYTES;
    buffer_clear(&waiting->body);
    buffer_clear(&waiting->device);
    buffer_clear(&waiting->id);
    if (!waiting->is_answer)
        return;
    buffer_add(&waiting->device, device_of(waiting->command->config, delivery));
    buffer_printf(&waiting->id, "\n%.*s\n", SPAN_ARGS(delivery->id));
}

static void add_body(void *owner, struct span part)
{
    struct waiting *waiting = owner;
    if (waiting->is_answer)
        buffer_add(&waiting->body, part);
}

static void hand_over_answer(struct waiting *waiting)
{
    static const char *const names[] = {"status", "reason", "output", "duplicate"};
    struct buffer members[COUNT_OF(names)] = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_read_member(buffer_span(&waiting->body), names[i], &members[i]);
    const struct device_answer answer = {
        .device = buffer_span(&waiting->device),
        .status = buffer_span(&members[0]),
        .reason = buffer_span(&members[1]),
        .output = buffer_span(&members[2]),
        .is_duplicate = span_is(buffer_span(&members[3]), "true"),
    };
    const struct direct_command *command = waiting->command;
    if (!command->take_answer(command->owner, &answer, &waiting->is_over, &waiting->error))
        waiting->is_over = true;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        buffer_free(&members[i]);
}

static void end_delivery(void *owner)
{
    struct waiting *waiting = owner;
    struct span id = buffer_span(&waiting->id);
    if (!waiting->is_answer || !id.size || span_find(buffer_span(&waiting->seen_ids), id))
        return;
    buffer_add(&waiting->seen_ids, id);
    hand_over_answer(waiting);
}

static bool is_done(const void *owner)
{
    const struct waiting *waiting = owner;
    return waiting->is_over;
}

/* It has a connection of its own, so that waiting for the confirm misses no answer. */
static bool begin(void *owner, struct error *error)
{
    const struct waiting *waiting = owner;
    return send_message(waiting->command, &waiting->message, error);
}

static bool send_and_wait(const struct direct_command *command, struct error *error)
{
    const struct destination *telemetry = &command->config->destinations[TARGET_TELEMETRY];
    struct message_id correlation_id = message_make_id();
    struct waiting waiting = {.command = command, .message = command->message};
    waiting.message.correlation_id = span_of(correlation_id.text);

    /* A direct exchange has no wildcard, so there only a single device's answer can be seen. */
    struct config scratch = {0};
    const char *device = telemetry->type == EXCHANGE_DIRECT
                             ? config_printf(&scratch, "%.*s", SPAN_ARGS(command->message.key))
                             : "#";
    const struct listener listener = {
        .destination = telemetry,
        .key = config_replace(&scratch, command->config->commands.results_key_template, ID_MARK,
                              device),
        .end_ms = clock_uptime_ms() + command->wait_ms,
        .callbacks = {.owner = &waiting,
                      .begin_delivery = begin_delivery,
                      .add_body = add_body,
                      .end_delivery = end_delivery},
        .is_done = is_done,
        .begin = begin,
    };
    bool has_waited = listen_run(&listener, command->config, command->credentials, error);
    config_free(&scratch);
    buffer_free(&waiting.seen_ids);
    buffer_free(&waiting.id);
    buffer_free(&waiting.device);
    buffer_free(&waiting.body);
    if (has_waited)
        *error = waiting.error;
    return has_waited && error->kind == ERROR_NONE;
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
    return command->wait_ms ? send_and_wait(command, error) : send_message(command, message, error);
}
