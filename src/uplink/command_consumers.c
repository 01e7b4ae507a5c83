#include "uplink/command_consumers.h"

#include "amqp/channel.h"
#include "base/units.h"
#include "uplink/broker_access.h"
#include "uplink/consumer.h"
#include "uplink/duplicate_id.h"

#include <stdlib.h>

enum {
    COMMAND_QUEUE_CHANNEL = 3,
    CANCEL_QUEUE_CHANNEL = 4,
    /* The broker logs each refusal, and only a person can mend a permission or make the queue. */
    MISSING_PAUSE_MS = 6 * HOUR_MS,
};

struct queue_consumer {
    struct channel_memory memory; /* between two connections */
    struct channel channel;
    struct consumer consumer;
};

struct command_consumers {
    const struct uplink_services *services;
    struct trouble_log *troubles;
    struct connection *connection;
    struct duplicate_id duplicate_id;
    struct queue_consumer commands;
    bool has_subscribed; /* on this connection */

    struct queue_consumer cancels;
    bool has_opened_cancels; /* on this connection */
    bool has_counted_cancels;
    bool is_cancel_queue_new;
    int64_t cancels_retry_ms;

    struct transport *abandoned; /* the connection that holds the stuck commands, or NULL */
    struct stuck_commands stuck;
};

struct command_consumers *command_consumers_open(const struct uplink_services *services,
                                                 struct trouble_log *troubles)
{
    struct command_consumers *consumers = calloc(1, sizeof *consumers);
    if (!consumers)
        return NULL;
    consumers->services = services;
    consumers->troubles = troubles;
    return consumers;
}

static void close_abandoned(struct command_consumers *consumers)
{
    if (consumers->abandoned)
        consumers->abandoned->calls->free(consumers->abandoned, false);
    consumers->abandoned = NULL;
}

void command_consumers_reset(struct command_consumers *consumers)
{
    close_abandoned(consumers);
    stuck_commands_close(&consumers->stuck);
    consumers->commands.memory = (struct channel_memory){0};
    consumers->cancels.memory = (struct channel_memory){0};
    consumers->cancels_retry_ms = 0;
}

void command_consumers_close(struct command_consumers *consumers)
{
    if (!consumers)
        return;
    command_consumers_reset(consumers);
    free(consumers);
}

static int64_t now_ms(const struct command_consumers *consumers)
{
    return consumers->services->clock->uptime_ms();
}

void command_consumers_note_earlier_run(struct command_consumers *consumers)
{
    if (TARRY_WITH_DUPLICATE_ID_CHECK)
        duplicate_id_lose_connection(&consumers->duplicate_id, now_ms(consumers),
                                     broker_heartbeat_ms(&consumers->services->config->broker));
}

void command_consumers_widen_checks(struct command_consumers *consumers)
{
    channel_memory_widen_checks(&consumers->commands.memory);
}

static const struct command_settings *settings_of(const struct command_consumers *consumers)
{
    return &consumers->services->config->commands;
}

static struct channel_plan plan_for(const struct config *config, const char *queue,
                                    const struct consumer_callbacks *callbacks)
{
    uint16_t prefetch = callbacks->requests(callbacks->owner).prefetch;
    return (struct channel_plan){
        .topology = {.destination = &config->destinations[TARGET_COMMANDS],
                     .queue = queue,
                     .keys = config->commands.keys},
        .may_declare = config->broker.declare,
        .prefetch = prefetch,
        .configured_declare = config->broker.declare,
    };
}

void command_consumers_start_connection(struct command_consumers *consumers,
                                        struct connection *connection)
{
    const struct uplink_services *services = consumers->services;
    const struct command_settings *settings = settings_of(consumers);
    struct queue_consumer *commands = &consumers->commands;
    consumers->connection = connection;
    consumers->has_subscribed = false;

    struct channel_plan plan = plan_for(services->config, settings->queue, &services->commands);
    plan.surveys_first = true;
    plan.tries_own_settings = destination_parks(plan.topology.destination);
    channel_open(&commands->channel, connection, COMMAND_QUEUE_CHANNEL, &plan, commands->memory);
    const struct consumer_services consumer_services = {
        .connection = connection,
        .channel = &commands->channel,
        .callbacks = &services->commands,
        .is_shared = settings->shared,
        .duplicate_id = settings->shared ? NULL : &consumers->duplicate_id,
        .stuck = &consumers->stuck,
    };
    consumer_open(&commands->consumer, &consumer_services);
}

static void open_cancels(struct command_consumers *consumers)
{
    const struct uplink_services *services = consumers->services;
    struct queue_consumer *cancels = &consumers->cancels;
    struct channel_plan plan =
        plan_for(services->config, settings_of(consumers)->cancel_queue, &services->cancels);
    plan.topology.is_queue_alone = true;
    plan.topology.is_for_cancels = true;
    cancels->memory.scope = channel_memory(&consumers->commands.channel)->scope;
    channel_open(&cancels->channel, consumers->connection, CANCEL_QUEUE_CHANNEL, &plan,
                 cancels->memory);
    const struct consumer_services consumer_services = {
        .connection = consumers->connection,
        .channel = &cancels->channel,
        .callbacks = &services->cancels,
    };
    consumer_open(&cancels->consumer, &consumer_services);
    consumers->has_opened_cancels = true;
    consumers->has_counted_cancels = false;
}

static void end_queue_consumer(struct queue_consumer *queue)
{
    queue->memory = *channel_memory(&queue->channel);
    consumer_reset(&queue->consumer);
}

void command_consumers_end_connection(struct command_consumers *consumers)
{
    struct connection *connection = consumers->connection;
    if (consumer_is_subscribed(&consumers->commands.consumer) && !connection_is_closed(connection))
        command_consumers_note_earlier_run(consumers);
    end_queue_consumer(&consumers->commands);
    if (consumers->has_opened_cancels)
        end_queue_consumer(&consumers->cancels);
    consumers->has_opened_cancels = false;
    consumers->connection = NULL;

    close_abandoned(consumers);
    if (TARRY_WITH_STUCK_COMMANDS &&
        stuck_commands_end_connection(&consumers->stuck, connection_error(connection) != NULL,
                                      now_ms(consumers)))
        consumers->abandoned = connection_abandon(connection);
}

static void report_duplicate_id(struct command_consumers *consumers)
{
    const struct config *config = consumers->services->config;
    struct error error;
    error_set(&error, ERROR_CONFIG,
              "another agent has the id %s, and takes half of the commands in %s", config->id,
              config->commands.queue);
    error.hint = "give each device an id of its own, or set [commands] shared = yes";
    trouble_log_add(consumers->troubles, &error);
}

static void take_command_frame(struct command_consumers *consumers, const struct frame *frame)
{
    struct queue_consumer *commands = &consumers->commands;
    enum channel_event event = channel_take(&commands->channel, frame);
    consumer_take(&commands->consumer, event, frame);
    if (frame->method == AMQP_BASIC_CONSUME_OK_METHOD)
        consumers->has_subscribed = true;
    if (event == CHANNEL_FAILED) {
        struct error error = *channel_error(&commands->channel);
        error_prefix(&error, "cannot take commands");
        trouble_log_add(consumers->troubles, &error);
    }
    if (TARRY_WITH_DUPLICATE_ID_CHECK && consumer_take_duplicate(&commands->consumer))
        report_duplicate_id(consumers);
}

static void tell_cancel_queue_state(const struct command_consumers *consumers,
                                    enum cancel_queue_state state)
{
    const struct consumer_callbacks *callbacks = &consumers->services->cancels;
    callbacks->take_cancel_queue_state(callbacks->owner, state);
}

/* Commands work without a cancel queue, so its failures are no trouble of the link's. */
static void take_cancel_frame(struct command_consumers *consumers, const struct frame *frame)
{
    struct queue_consumer *cancels = &consumers->cancels;
    enum channel_event event = channel_take(&cancels->channel, frame);
    consumer_take(&cancels->consumer, event, frame);
    if (event == CHANNEL_REOPENING) {
        /* It is told now as well, in case the agent stops before it has subscribed. */
        tell_cancel_queue_state(consumers, CANCEL_QUEUE_IS_NEW);
        consumers->is_cancel_queue_new = true;
    } else if (event == CHANNEL_FAILED) {
        /* This only answers the close. The channel is pausing, and so does not open again. */
        channel_pump(&cancels->channel);
        end_queue_consumer(cancels);
        consumers->has_opened_cancels = false;
        consumers->cancels_retry_ms = now_ms(consumers) + MISSING_PAUSE_MS;
        /* A queue that has worked before may only have had a bad moment. */
        if (cancels->memory.has_declared && !error_is_denial(channel_error(&cancels->channel)))
            consumers->cancels_retry_ms = now_ms(consumers) + MINUTE_MS;
        tell_cancel_queue_state(consumers, CANCEL_QUEUE_IS_MISSING);
    } else if (frame->method == AMQP_BASIC_CONSUME_OK_METHOD) {
        tell_cancel_queue_state(consumers, consumers->is_cancel_queue_new ? CANCEL_QUEUE_IS_NEW
                                                                          : CANCEL_QUEUE_WORKS);
        consumers->has_counted_cancels = true;
        consumers->is_cancel_queue_new = false;
    }
}

bool command_consumers_take(struct command_consumers *consumers, const struct frame *frame)
{
    if (frame->channel == COMMAND_QUEUE_CHANNEL)
        take_command_frame(consumers, frame);
    else if (TARRY_WITH_CANCEL_QUEUE && frame->channel == CANCEL_QUEUE_CHANNEL &&
             consumers->has_opened_cancels)
        take_cancel_frame(consumers, frame);
    else
        return false;
    return true;
}

/* Returns the uptime at which to open the channel of the cancel queue. */
static int64_t cancels_due_ms(const struct command_consumers *consumers)
{
    if (!TARRY_WITH_CANCEL_QUEUE || !settings_of(consumers)->cancel_queue ||
        consumers->has_opened_cancels)
        return INT64_MAX;
    /* The other channel makes the exchange, and learns what the login may check. */
    if (!channel_memory(&consumers->commands.channel)->has_declared)
        return INT64_MAX;
    return consumers->cancels_retry_ms;
}

static void pump_queue_consumer(struct queue_consumer *queue, bool is_wanted)
{
    channel_pump(&queue->channel);
    consumer_pump(&queue->consumer, is_wanted);
}

/* Cancels get the inbox's room before commands do, so their number has to be known first. */
static bool may_take_commands(const struct command_consumers *consumers)
{
    if (!consumers->has_opened_cancels)
        return now_ms(consumers) < cancels_due_ms(consumers);
    /* Cancels that are only being counted have no room, and wait for their commands. */
    const struct consumer_callbacks *callbacks = &consumers->services->cancels;
    return consumers->has_counted_cancels || callbacks->requests(callbacks->owner).wants_counts;
}

static void step_stuck_commands(struct command_consumers *consumers)
{
    const struct consumer_callbacks *callbacks = &consumers->services->commands;
    size_t place = 0;
    stuck_commands_step(&consumers->stuck, now_ms(consumers));
    callbacks->set_has_stuck(callbacks->owner,
                             stuck_commands_next(&consumers->stuck, &place) != NULL);
}

void command_consumers_pump(struct command_consumers *consumers, bool is_wanted)
{
    if (!settings_of(consumers)->handlers)
        return;
    if (TARRY_WITH_STUCK_COMMANDS)
        step_stuck_commands(consumers);
    if (now_ms(consumers) >= cancels_due_ms(consumers))
        open_cancels(consumers);
    if (consumers->has_opened_cancels)
        pump_queue_consumer(&consumers->cancels, is_wanted);
    pump_queue_consumer(&consumers->commands, is_wanted && may_take_commands(consumers));

    /* The broker would hand the stuck commands to a subscription at once. */
    if (consumers->stuck.state == STUCK_TRYING ||
        (consumers->stuck.state == STUCK_WATCHING &&
         !consumer_is_subscribed(&consumers->commands.consumer)))
        close_abandoned(consumers);
}

void command_consumers_send_last_acks(struct command_consumers *consumers)
{
    if (consumers->has_opened_cancels)
        consumer_pump(&consumers->cancels.consumer, false);
    consumer_pump(&consumers->commands.consumer, false);
}

static void watch_queue_consumer(const struct queue_consumer *queue, bool is_wanted,
                                 struct poller *poller)
{
    channel_watch(&queue->channel, poller);
    consumer_watch(&queue->consumer, is_wanted, poller);
}

void command_consumers_watch(const struct command_consumers *consumers, bool is_wanted,
                             struct poller *poller)
{
    if (!settings_of(consumers)->handlers)
        return;
    if (TARRY_WITH_STUCK_COMMANDS)
        poller_wake_by(poller, stuck_commands_due_ms(&consumers->stuck));
    poller_wake_by(poller, cancels_due_ms(consumers));
    if (consumers->has_opened_cancels)
        watch_queue_consumer(&consumers->cancels, is_wanted, poller);
    watch_queue_consumer(&consumers->commands, is_wanted && may_take_commands(consumers), poller);
}

bool command_consumers_have_started(const struct command_consumers *consumers)
{
    const struct channel *commands = &consumers->commands.channel;
    if (!settings_of(consumers)->handlers || channel_error(commands))
        return true;
    return channel_is_ready(commands) &&
           (!consumers->has_opened_cancels || channel_is_ready(&consumers->cancels.channel));
}

bool command_consumers_have_subscribed(const struct command_consumers *consumers)
{
    return consumers->has_subscribed;
}

bool command_consumers_are_awaiting(const struct command_consumers *consumers)
{
    if (!settings_of(consumers)->handlers)
        return false;
    return consumer_is_awaiting(&consumers->commands.consumer) ||
           (consumers->has_opened_cancels && consumer_is_awaiting(&consumers->cancels.consumer));
}

bool command_consumers_need_new_connection(const struct command_consumers *consumers)
{
    return consumers->stuck.has_declined;
}

const struct stuck_commands *command_consumers_stuck(const struct command_consumers *consumers)
{
    return &consumers->stuck;
}
