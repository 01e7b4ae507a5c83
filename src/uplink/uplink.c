#include "uplink/uplink.h"

#include "amqp/login.h"
#include "base/units.h"
#include "platform/clock.h"
#include "runtime/report.h"
#include "uplink/consumer.h"
#include "uplink/publisher.h"

#include <stdlib.h>

enum {
    /* A publisher's channel is its target's number plus one. */
    CONSUMER_CHANNEL = TARGET_COUNT + 1,
    /* One that ends sooner, having had nothing confirmed, counts as a failure to connect. */
    PROVEN_AFTER_MS = 10000,
    /* Fewer than the least ids that an inbox remembers, since all of these may come again. */
    COMMANDS_AT_ONCE = 32,
    /* A metered link stays open this long for commands, and for their results. */
    LINGER_MS = 5000,
    /* It waits for a channel that fails until the pause before the next try is longer than this. */
    MENDING_MS = 4000,
};

/* All that lasts as long as one connection. */
struct attempt {
    bool is_announced;
    bool is_blocked;
    uint64_t confirmed_before;
    int64_t lingers_until_ms; /* 0 once that is past */
    struct pace pace;
    int64_t unanswered_since_ms; /* 0 while the broker owes the publishers nothing */
    struct publisher *publishers[TARGET_COUNT];
    struct consumer consumer;
    struct connection connection;
};

const struct url *uplink_url(const struct uplink *uplink)
{
    return &uplink->credentials->config.broker.urls.items[uplink->url_index];
}

static struct channel new_channel(const struct uplink *uplink, uint16_t number, enum target target)
{
    const struct config *config = &uplink->credentials->config;
    return (struct channel){
        .connection = &uplink->attempt->connection,
        .number = number,
        .topology = {.destination = &config->destinations[target]},
        .may_declare = config->broker.declare,
        .insists = destination_parks(&config->destinations[target]),
        .memory = uplink->memories[number - 1],
    };
}

static bool takes_commands(const struct uplink *uplink)
{
    return uplink->credentials->config.commands.handlers != NULL;
}

void uplink_note_earlier_run(struct uplink *uplink)
{
    if (TARRY_WITH_DUPLICATE_ID_CHECK)
        duplicate_id_lose_connection(&uplink->duplicate_id, clock_uptime_ms(),
                                     login_heartbeat_ms(&uplink->credentials->config));
}

/* The broker logs each check that it refuses, so those are tried again only once a day. */
static void widen_checks_if_due(struct uplink *uplink)
{
    if (clock_uptime_ms() < uplink->widen_checks_ms)
        return;
    uplink->widen_checks_ms = clock_uptime_ms() + DAY_MS;
    for (size_t i = 0; i < COUNT_OF(uplink->memories); i++)
        uplink->memories[i].scope = CHECK_EVERYTHING;
}

static void start_attempt(struct uplink *uplink)
{
    const struct config *config = &uplink->credentials->config;
    struct attempt *attempt = uplink->attempt = calloc(1, sizeof *attempt);
    if (!attempt) {
        backoff_pause(&uplink->reconnect, clock_uptime_ms(), MINUTE_MS);
        return;
    }
    struct error error;
    if (!credentials_refresh(uplink->credentials, &error))
        trouble_log_add(&uplink->troubles, &error);
    widen_checks_if_due(uplink);
    connection_start(&attempt->connection, uplink->credentials, uplink_url(uplink));
    attempt->pace.rate = config->max_rate;
    attempt->confirmed_before = counters_total(&uplink->spool->counters, COUNT_CONFIRMED);
    struct channel *channel = &attempt->consumer.channel;
    *channel = new_channel(uplink, CONSUMER_CHANNEL, TARGET_COMMANDS);
    channel->topology.queue = config->commands.queue;
    channel->topology.keys = config->commands.keys;
    channel->prefetch =
        (uint16_t)(config->commands.shared ? config->commands.concurrency : COMMANDS_AT_ONCE);
    attempt->consumer.feed = uplink->commands;
    attempt->consumer.duplicate_id = config->commands.shared ? NULL : &uplink->duplicate_id;
}

static void end_attempt(struct uplink *uplink)
{
    struct attempt *attempt = uplink->attempt;
    if (attempt->consumer.is_consuming && attempt->connection.state != CONNECTION_CLOSED)
        uplink_note_earlier_run(uplink);
    uplink->memories[CONSUMER_CHANNEL - 1] = attempt->consumer.channel.memory;
    for (int target = 0; target < TARGET_COUNT; target++) {
        if (attempt->publishers[target])
            uplink->memories[target] = attempt->publishers[target]->channel.memory;
        publisher_close(attempt->publishers[target]);
    }
    consumer_reset(&attempt->consumer);
    connection_free(&attempt->connection);
    free(attempt);
    uplink->attempt = NULL;
}

static void fail_over(struct uplink *uplink)
{
    const struct attempt *attempt = uplink->attempt;
    const struct connection *connection = &attempt->connection;
    bool was_open = connection->state == CONNECTION_OPEN;
    struct error error = connection->error;
    error_prefix(&error, was_open ? "lost the connection to %s" : "cannot connect to %s",
                 url_endpoint(uplink_url(uplink)).text);
    bool has_proved_itself =
        counters_total(&uplink->spool->counters, COUNT_CONFIRMED) > attempt->confirmed_before ||
        (was_open && connection->last_heard_ms - connection->opened_ms >= PROVEN_AFTER_MS);
    end_attempt(uplink);
    if (has_proved_itself) {
        uplink->reconnect = (struct backoff){0};
        trouble_log_end(&uplink->troubles);
    }
    trouble_log_add(&uplink->troubles, &error);

    size_t url_count = uplink->credentials->config.broker.urls.count;
    uplink->url_index = (uplink->url_index + 1) % url_count;
    /* A whole fleet loses its connections in the same moment, so that always takes a pause. */
    if (was_open || ++uplink->urls_failed >= url_count) {
        uplink->urls_failed = 0;
        backoff_pause(&uplink->reconnect, clock_uptime_ms(), MINUTE_MS);
    }
}

static void report_duplicate_id(struct uplink *uplink)
{
    const struct config *config = &uplink->credentials->config;
    struct error error;
    error_set(&error, ERROR_CONFIG,
              "another agent has the id %s, and takes half of the commands in %s", config->id,
              config->commands.queue);
    error.hint = "give each device an id of its own, or set [commands] shared = yes";
    trouble_log_add(&uplink->troubles, &error);
    uplink->attempt->consumer.has_found_duplicate = false;
}

static void dispatch(struct uplink *uplink, const struct frame *frame)
{
    struct attempt *attempt = uplink->attempt;
    if (frame->channel <= TARGET_COUNT && attempt->publishers[frame->channel - 1]) {
        attempt->unanswered_since_ms = 0;
        publisher_take(attempt->publishers[frame->channel - 1], frame);
    } else if (frame->channel == CONSUMER_CHANNEL) {
        attempt->lingers_until_ms = clock_uptime_ms() + LINGER_MS;
        if (consumer_take(&attempt->consumer, frame) == CHANNEL_LOST) {
            struct error error = attempt->consumer.channel.error;
            error_prefix(&error, "cannot take commands");
            trouble_log_add(&uplink->troubles, &error);
        }
        if (TARRY_WITH_DUPLICATE_ID_CHECK && attempt->consumer.has_found_duplicate)
            report_duplicate_id(uplink);
    }
}

static void pump_publisher(struct uplink *uplink, enum target target)
{
    struct publisher **publisher = &uplink->attempt->publishers[target];
    /* Most devices never send a command, and may not. */
    if (!*publisher && (target == TARGET_TELEMETRY || spool_count(uplink->spool, target))) {
        struct channel channel = new_channel(uplink, (uint16_t)(target + 1), target);
        /* The consumer's channel declares the same ladder. */
        if (target == TARGET_COMMANDS && takes_commands(uplink))
            channel.memory.has_declared = true;
        *publisher = publisher_open(&channel, uplink->spool, uplink->timekeeper, target,
                                    &uplink->attempt->pace, &uplink->troubles);
    }
    if (*publisher) {
        (*publisher)->is_paused = uplink->is_stopping;
        (*publisher)->outbox.is_high_only = uplink->reach == REACH_HIGH;
        publisher_pump(*publisher);
    }
}

/* The more urgent goes first, since it may take all the room, or all of the pace. */
static void pump_publishers(struct uplink *uplink)
{
    struct publisher *const *publishers = uplink->attempt->publishers;
    bool commands_wait = publishers[TARGET_TELEMETRY] && publishers[TARGET_COMMANDS] &&
                         outbox_urgency(&publishers[TARGET_TELEMETRY]->outbox) <
                             outbox_urgency(&publishers[TARGET_COMMANDS]->outbox);
    pump_publisher(uplink, commands_wait ? TARGET_TELEMETRY : TARGET_COMMANDS);
    pump_publisher(uplink, commands_wait ? TARGET_COMMANDS : TARGET_TELEMETRY);
}

/* Only of what the last connection did not know. */
static void warn_of_topology(const struct uplink *uplink, const struct channel *channel)
{
    const struct channel_memory *known = &uplink->memories[TARGET_TELEMETRY];
    const struct destination *destination = channel->topology.destination;
    if (channel->memory.differs && !known->differs)
        report("warning: the exchange %s exists with other settings, so it parks nothing without "
               "the policy that tarry setup prints",
               destination->exchange);
    if (destination->scheme == SCHEME_LADDER && channel->memory.scope > CHECK_WAIT_QUEUES &&
        channel->memory.scope != known->scope)
        report("warning: " CHECK_WAIT_QUEUES_WARNING);
}

static void announce_changes(struct uplink *uplink)
{
    struct attempt *attempt = uplink->attempt;
    const struct publisher *telemetry = attempt->publishers[TARGET_TELEMETRY];
    if (!attempt->is_announced && telemetry && channel_has_settled(&telemetry->channel) &&
        (!takes_commands(uplink) || channel_has_settled(&attempt->consumer.channel))) {
        attempt->is_announced = true;
        report("connected to %s", url_endpoint(uplink_url(uplink)).text);
        if (telemetry->channel.state == CHANNEL_READY)
            warn_of_topology(uplink, &telemetry->channel);
    }
    const char *reason = uplink_blocked_reason(uplink);
    if (reason && !attempt->is_blocked)
        report("the broker takes no messages for now: %s", reason);
    else if (!reason && attempt->is_blocked)
        report("the broker takes messages again");
    attempt->is_blocked = reason != NULL;
}

/* A node that is cut off from its cluster can go on sending heartbeats, and confirm nothing. */
static void give_up_if_unanswered(struct uplink *uplink)
{
    struct attempt *attempt = uplink->attempt;
    struct connection *connection = &attempt->connection;
    int64_t now_ms = clock_uptime_ms();
    bool is_owed = false;
    for (int target = 0; target < TARGET_COUNT; target++) {
        const struct publisher *publisher = attempt->publishers[target];
        is_owed |=
            publisher && (publisher->outbox.count || publisher->channel.state == CHANNEL_PREPARING);
    }
    if (!is_owed || attempt->is_blocked)
        attempt->unanswered_since_ms = 0;
    else if (!attempt->unanswered_since_ms)
        attempt->unanswered_since_ms = now_ms;
    /* A large message on a slow link is no silence of the broker's. */
    else if (connection_is_congested(connection) &&
             connection->last_sent_ms > attempt->unanswered_since_ms)
        attempt->unanswered_since_ms = connection->last_sent_ms;
    else if (now_ms - attempt->unanswered_since_ms >
                 20 * SECOND_MS + 5 * login_heartbeat_ms(&uplink->credentials->config) &&
             !connection->error.kind)
        error_set(&connection->error, ERROR_UNAVAILABLE,
                  "the broker sends heartbeats, but confirms nothing");
}

static void hang_up(struct uplink *uplink)
{
    if (!uplink->attempt)
        return;
    /* For the last acknowledgements. */
    if (uplink->attempt->consumer.is_consuming)
        consumer_pump(&uplink->attempt->consumer, false);
    connection_close(&uplink->attempt->connection);
    end_attempt(uplink);
}

static struct traffic observe_traffic(const struct uplink *uplink)
{
    struct traffic traffic = {.is_connected = uplink_is_connected(uplink),
                              .high_mark =
                                  spool_high_mark(uplink->spool, uplink->timekeeper->trusted)};
    if (!traffic.is_connected)
        return traffic;
    traffic.is_blocked = uplink->attempt->is_blocked;
    traffic.is_quiet = !uplink_awaits_confirms(uplink) && !uplink->attempt->lingers_until_ms;
    for (int target = 0; target < TARGET_COUNT; target++) {
        const struct publisher *publisher = uplink->attempt->publishers[target];
        if (!publisher || publisher->channel.reopen.ceiling_ms > MENDING_MS)
            continue;
        traffic.is_set_back |= publisher->channel.state != CHANNEL_READY;
        traffic.has_more |= outbox_urgency(&publisher->outbox) != OUTBOX_IDLE;
    }
    return traffic;
}

static void follow_uploads(struct uplink *uplink)
{
    if (uplink->attempt && clock_uptime_ms() >= uplink->attempt->lingers_until_ms)
        uplink->attempt->lingers_until_ms = 0;
    enum reach before = uplink->reach;
    uplink->reach = uploads_decide(&uplink->uploads, &uplink->credentials->config,
                                   timekeeper_now(uplink->timekeeper), observe_traffic(uplink));
    uplink->has_new_reach = uplink->reach != before;
    if (uplink->reach != REACH_NONE || !uplink->has_new_reach)
        return;
    if (uplink_is_connected(uplink))
        trouble_log_end(&uplink->troubles);
    hang_up(uplink);
    uplink->reconnect = (struct backoff){0};
    spool_retry_at_once(uplink->spool);
    report("the link is closed until the next upload");
}

static bool wants_connection(const struct uplink *uplink)
{
    /* Nothing is decided before the first turn. */
    return !uplink->is_stopping && uplink->reach != REACH_NONE && uplink->uploads.due_ms;
}

void uplink_read(struct uplink *uplink)
{
    if (!uplink->attempt && wants_connection(uplink) &&
        clock_uptime_ms() >= uplink->reconnect.due_ms)
        start_attempt(uplink);
    if (!uplink->attempt)
        return;

    for (struct frame frame; connection_read(&uplink->attempt->connection, &frame);)
        dispatch(uplink, &frame);
}

static void write_attempt(struct uplink *uplink)
{
    struct connection *connection = &uplink->attempt->connection;
    if (connection_is_open(connection)) {
        if (takes_commands(uplink))
            consumer_pump(&uplink->attempt->consumer, !uplink->is_stopping);
        pump_publishers(uplink);
        announce_changes(uplink);
        give_up_if_unanswered(uplink);
    }
    connection_flush(connection);
    if (connection->error.kind)
        fail_over(uplink);
}

void uplink_write(struct uplink *uplink)
{
    if (uplink->attempt)
        write_attempt(uplink);
    follow_uploads(uplink);
}

static void watch_uploads(const struct uplink *uplink, struct poller *poller)
{
    if (uplink->has_new_reach)
        poller_wake_by(poller, 0);
    poller_wake_by(poller, uploads_due_ms(&uplink->uploads));
    if (uplink->reach == REACH_HIGH && uplink->attempt && uplink->attempt->lingers_until_ms)
        poller_wake_by(poller, uplink->attempt->lingers_until_ms);
}

void uplink_watch(const struct uplink *uplink, struct poller *poller)
{
    const struct attempt *attempt = uplink->attempt;
    watch_uploads(uplink, poller);
    if (!attempt) {
        poller_wake_by(poller, wants_connection(uplink) ? uplink->reconnect.due_ms : INT64_MAX);
        return;
    }
    connection_watch(&attempt->connection, poller);
    if (!connection_is_open(&attempt->connection))
        return;
    if (takes_commands(uplink))
        consumer_watch(&attempt->consumer, poller);
    for (int target = 0; target < TARGET_COUNT; target++)
        if (attempt->publishers[target])
            publisher_watch(attempt->publishers[target], poller);
}

void uplink_close(struct uplink *uplink)
{
    hang_up(uplink);
    *uplink = (struct uplink){uplink->credentials,
                              uplink->spool,
                              uplink->timekeeper,
                              uplink->commands,
                              .duplicate_id = uplink->duplicate_id,
                              .troubles.last = uplink->troubles.last};
}

bool uplink_has_taken(const struct uplink *uplink, unsigned lane, uint64_t index)
{
    const struct publisher *publisher =
        uplink->attempt ? uplink->attempt->publishers[lane / LANE_COUNT] : NULL;
    return publisher && outbox_has_taken(&publisher->outbox, lane % LANE_COUNT, index);
}

bool uplink_is_connected(const struct uplink *uplink)
{
    return uplink->attempt && uplink->attempt->is_announced;
}

bool uplink_awaits_confirms(const struct uplink *uplink)
{
    for (int target = 0; uplink->attempt && target < TARGET_COUNT; target++)
        if (uplink->attempt->publishers[target] &&
            uplink->attempt->publishers[target]->outbox.count)
            return true;
    return false;
}

const char *uplink_blocked_reason(const struct uplink *uplink)
{
    const char *reason = uplink->attempt ? uplink->attempt->connection.blocked : "";
    return *reason ? reason : NULL;
}
