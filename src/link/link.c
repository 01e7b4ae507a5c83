#include "link/link.h"

#include "base/report.h"
#include "config/units.h"
#include "link/consumer.h"
#include "link/login.h"
#include "link/publisher.h"
#include "platform/clock.h"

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

const struct url *link_url(const struct link *link)
{
    return &link->credentials->config.urls.items[link->url_index];
}

static struct channel new_channel(const struct link *link, uint16_t number, enum target target)
{
    const struct config *config = &link->credentials->config;
    return (struct channel){
        .connection = &link->attempt->connection,
        .number = number,
        .topology = {.destination = &config->destinations[target]},
        .may_declare = config->declare,
        .insists = destination_parks(&config->destinations[target]),
        .memory = link->memories[number - 1],
    };
}

static bool takes_commands(const struct link *link)
{
    return link->credentials->config.handlers != NULL;
}

void link_note_earlier_run(struct link *link)
{
    if (TARRY_WITH_DUPLICATE_ID_CHECK)
        duplicate_id_lose_connection(&link->duplicate_id, clock_uptime_ms(),
                                     login_heartbeat_ms(&link->credentials->config));
}

/* The broker logs each check that it refuses, so those are tried again only once a day. */
static void widen_checks_if_due(struct link *link)
{
    if (clock_uptime_ms() < link->widen_checks_ms)
        return;
    link->widen_checks_ms = clock_uptime_ms() + DAY_MS;
    for (size_t i = 0; i < COUNT_OF(link->memories); i++)
        link->memories[i].scope = CHECK_EVERYTHING;
}

static void start_attempt(struct link *link)
{
    const struct config *config = &link->credentials->config;
    struct attempt *attempt = link->attempt = calloc(1, sizeof *attempt);
    if (!attempt) {
        backoff_pause(&link->reconnect, clock_uptime_ms(), MINUTE_MS);
        return;
    }
    struct error error;
    if (!credentials_refresh(link->credentials, &error))
        trouble_log_add(&link->troubles, &error);
    widen_checks_if_due(link);
    connection_start(&attempt->connection, link->credentials, link_url(link));
    attempt->pace.rate = config->max_rate;
    attempt->confirmed_before = ledger_total(&link->spool->ledger, COUNT_CONFIRMED);
    struct channel *channel = &attempt->consumer.channel;
    *channel = new_channel(link, CONSUMER_CHANNEL, TARGET_COMMANDS);
    channel->topology.queue = config->command_queue;
    channel->topology.keys = config->command_keys;
    channel->prefetch = (uint16_t)(config->shared ? config->concurrency : COMMANDS_AT_ONCE);
    attempt->consumer.feed = link->commands;
    attempt->consumer.duplicate_id = config->shared ? NULL : &link->duplicate_id;
}

static void end_attempt(struct link *link)
{
    struct attempt *attempt = link->attempt;
    if (attempt->consumer.is_consuming && attempt->connection.state != CONNECTION_CLOSED)
        link_note_earlier_run(link);
    link->memories[CONSUMER_CHANNEL - 1] = attempt->consumer.channel.memory;
    for (int target = 0; target < TARGET_COUNT; target++) {
        if (attempt->publishers[target])
            link->memories[target] = attempt->publishers[target]->channel.memory;
        publisher_close(attempt->publishers[target]);
    }
    consumer_reset(&attempt->consumer);
    connection_free(&attempt->connection);
    free(attempt);
    link->attempt = NULL;
}

static void fail_over(struct link *link)
{
    const struct attempt *attempt = link->attempt;
    const struct connection *connection = &attempt->connection;
    bool was_open = connection->state == CONNECTION_OPEN;
    struct error error = connection->error;
    error_prefix(&error, was_open ? "lost the connection to %s" : "cannot connect to %s",
                 url_endpoint(link_url(link)).text);
    bool has_proved_itself =
        ledger_total(&link->spool->ledger, COUNT_CONFIRMED) > attempt->confirmed_before ||
        (was_open && connection->last_heard_ms - connection->opened_ms >= PROVEN_AFTER_MS);
    end_attempt(link);
    if (has_proved_itself) {
        link->reconnect = (struct backoff){0};
        trouble_log_end(&link->troubles);
    }
    trouble_log_add(&link->troubles, &error);

    size_t url_count = link->credentials->config.urls.count;
    link->url_index = (link->url_index + 1) % url_count;
    /* A whole fleet loses its connections in the same moment, so that always takes a pause. */
    if (was_open || ++link->urls_failed >= url_count) {
        link->urls_failed = 0;
        backoff_pause(&link->reconnect, clock_uptime_ms(), MINUTE_MS);
    }
}

static void report_duplicate_id(struct link *link)
{
    const struct config *config = &link->credentials->config;
    struct error error;
    error_set(&error, EX_CONFIG,
              "another agent has the id %s, and takes half of the commands in %s", config->id,
              config->command_queue);
    error.cure = "give each device an id of its own, or set [commands] shared = yes";
    trouble_log_add(&link->troubles, &error);
    link->attempt->consumer.has_found_duplicate = false;
}

static void dispatch(struct link *link, const struct frame *frame)
{
    struct attempt *attempt = link->attempt;
    if (frame->channel <= TARGET_COUNT && attempt->publishers[frame->channel - 1]) {
        attempt->unanswered_since_ms = 0;
        publisher_take(attempt->publishers[frame->channel - 1], frame);
    } else if (frame->channel == CONSUMER_CHANNEL) {
        attempt->lingers_until_ms = clock_uptime_ms() + LINGER_MS;
        if (consumer_take(&attempt->consumer, frame) == CHANNEL_LOST) {
            struct error error = attempt->consumer.channel.error;
            error_prefix(&error, "cannot take commands");
            trouble_log_add(&link->troubles, &error);
        }
        if (TARRY_WITH_DUPLICATE_ID_CHECK && attempt->consumer.has_found_duplicate)
            report_duplicate_id(link);
    }
}

static void pump_publisher(struct link *link, enum target target)
{
    struct publisher **publisher = &link->attempt->publishers[target];
    /* Most devices never send a command, and may not. */
    if (!*publisher && (target == TARGET_TELEMETRY || spool_count(link->spool, target))) {
        struct channel channel = new_channel(link, (uint16_t)(target + 1), target);
        /* The consumer's channel declares the same ladder. */
        if (target == TARGET_COMMANDS && takes_commands(link))
            channel.memory.has_declared = true;
        *publisher = publisher_open(&channel, link->spool, link->timekeeper, target,
                                    &link->attempt->pace, &link->troubles);
    }
    if (*publisher) {
        (*publisher)->is_paused = link->is_stopping;
        (*publisher)->outbox.is_high_only = link->reach == REACH_HIGH;
        publisher_pump(*publisher);
    }
}

/* The more urgent goes first, since it may take all the room, or all of the pace. */
static void pump_publishers(struct link *link)
{
    struct publisher *const *publishers = link->attempt->publishers;
    bool commands_wait = publishers[TARGET_TELEMETRY] && publishers[TARGET_COMMANDS] &&
                         outbox_urgency(&publishers[TARGET_TELEMETRY]->outbox) <
                             outbox_urgency(&publishers[TARGET_COMMANDS]->outbox);
    pump_publisher(link, commands_wait ? TARGET_TELEMETRY : TARGET_COMMANDS);
    pump_publisher(link, commands_wait ? TARGET_COMMANDS : TARGET_TELEMETRY);
}

/* Only of what the last connection did not know. */
static void warn_of_topology(const struct link *link, const struct channel *channel)
{
    const struct channel_memory *known = &link->memories[TARGET_TELEMETRY];
    const struct destination *destination = channel->topology.destination;
    if (channel->memory.differs && !known->differs)
        report("warning: the exchange %s exists with other settings, so it parks nothing without "
               "the policy that tarry setup prints",
               destination->exchange);
    if (destination->scheme == SCHEME_LADDER && channel->memory.scope > CHECK_WAIT_QUEUES &&
        channel->memory.scope != known->scope)
        report("warning: " CHECK_WAIT_QUEUES_WARNING);
}

static void announce_changes(struct link *link)
{
    struct attempt *attempt = link->attempt;
    const struct publisher *telemetry = attempt->publishers[TARGET_TELEMETRY];
    if (!attempt->is_announced && telemetry && channel_has_settled(&telemetry->channel) &&
        (!takes_commands(link) || channel_has_settled(&attempt->consumer.channel))) {
        attempt->is_announced = true;
        report("connected to %s", url_endpoint(link_url(link)).text);
        if (telemetry->channel.state == CHANNEL_READY)
            warn_of_topology(link, &telemetry->channel);
    }
    const char *reason = link_blocked_reason(link);
    if (reason && !attempt->is_blocked)
        report("the broker takes no messages for now: %s", reason);
    else if (!reason && attempt->is_blocked)
        report("the broker takes messages again");
    attempt->is_blocked = reason != NULL;
}

/* A node that is cut off from its cluster can go on sending heartbeats, and confirm nothing. */
static void give_up_if_unanswered(struct link *link)
{
    struct attempt *attempt = link->attempt;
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
                 20 * SECOND_MS + 5 * login_heartbeat_ms(&link->credentials->config) &&
             !connection->error.code)
        error_set(&connection->error, EX_UNAVAILABLE,
                  "the broker sends heartbeats, but confirms nothing");
}

static void hang_up(struct link *link)
{
    if (!link->attempt)
        return;
    /* For the last acknowledgements. */
    if (link->attempt->consumer.is_consuming)
        consumer_pump(&link->attempt->consumer, false);
    connection_close(&link->attempt->connection);
    end_attempt(link);
}

static struct traffic observe_traffic(const struct link *link)
{
    struct traffic traffic = {.is_connected = link_is_connected(link),
                              .high_mark = spool_high_mark(link->spool, link->timekeeper->trusted)};
    if (!traffic.is_connected)
        return traffic;
    traffic.is_blocked = link->attempt->is_blocked;
    traffic.is_quiet = !link_awaits_confirms(link) && !link->attempt->lingers_until_ms;
    for (int target = 0; target < TARGET_COUNT; target++) {
        const struct publisher *publisher = link->attempt->publishers[target];
        if (!publisher || publisher->channel.reopen.ceiling_ms > MENDING_MS)
            continue;
        traffic.is_set_back |= publisher->channel.state != CHANNEL_READY;
        traffic.has_more |= outbox_urgency(&publisher->outbox) != OUTBOX_IDLE;
    }
    return traffic;
}

static void follow_uploads(struct link *link)
{
    if (link->attempt && clock_uptime_ms() >= link->attempt->lingers_until_ms)
        link->attempt->lingers_until_ms = 0;
    enum reach before = link->reach;
    link->reach = uploads_decide(&link->uploads, &link->credentials->config,
                                 timekeeper_now(link->timekeeper), observe_traffic(link));
    link->has_new_reach = link->reach != before;
    if (link->reach != REACH_NONE || !link->has_new_reach)
        return;
    if (link_is_connected(link))
        trouble_log_end(&link->troubles);
    hang_up(link);
    link->reconnect = (struct backoff){0};
    spool_retry_at_once(link->spool);
    report("the link is closed until the next upload");
}

static bool wants_connection(const struct link *link)
{
    /* Nothing is decided before the first turn. */
    return !link->is_stopping && link->reach != REACH_NONE && link->uploads.due_ms;
}

void link_read(struct link *link)
{
    if (!link->attempt && wants_connection(link) && clock_uptime_ms() >= link->reconnect.due_ms)
        start_attempt(link);
    if (!link->attempt)
        return;

    for (struct frame frame; connection_read(&link->attempt->connection, &frame);)
        dispatch(link, &frame);
}

static void write_attempt(struct link *link)
{
    struct connection *connection = &link->attempt->connection;
    if (connection_is_open(connection)) {
        if (takes_commands(link))
            consumer_pump(&link->attempt->consumer, !link->is_stopping);
        pump_publishers(link);
        announce_changes(link);
        give_up_if_unanswered(link);
    }
    connection_flush(connection);
    if (connection->error.code)
        fail_over(link);
}

void link_write(struct link *link)
{
    if (link->attempt)
        write_attempt(link);
    follow_uploads(link);
}

static void watch_uploads(const struct link *link, struct poller *poller)
{
    if (link->has_new_reach)
        poller_wake_by(poller, 0);
    poller_wake_by(poller, uploads_due_ms(&link->uploads));
    if (link->reach == REACH_HIGH && link->attempt && link->attempt->lingers_until_ms)
        poller_wake_by(poller, link->attempt->lingers_until_ms);
}

void link_watch(const struct link *link, struct poller *poller)
{
    const struct attempt *attempt = link->attempt;
    watch_uploads(link, poller);
    if (!attempt) {
        poller_wake_by(poller, wants_connection(link) ? link->reconnect.due_ms : INT64_MAX);
        return;
    }
    connection_watch(&attempt->connection, poller);
    if (!connection_is_open(&attempt->connection))
        return;
    if (takes_commands(link))
        consumer_watch(&attempt->consumer, poller);
    for (int target = 0; target < TARGET_COUNT; target++)
        if (attempt->publishers[target])
            publisher_watch(attempt->publishers[target], poller);
}

void link_close(struct link *link)
{
    hang_up(link);
    *link = (struct link){link->credentials,
                          link->spool,
                          link->timekeeper,
                          link->commands,
                          .duplicate_id = link->duplicate_id,
                          .troubles.last = link->troubles.last};
}

bool link_has_taken(const struct link *link, unsigned lane, uint64_t index)
{
    const struct publisher *publisher =
        link->attempt ? link->attempt->publishers[lane / LANE_COUNT] : NULL;
    return publisher && outbox_has_taken(&publisher->outbox, lane % LANE_COUNT, index);
}

bool link_is_connected(const struct link *link)
{
    return link->attempt && link->attempt->is_announced;
}

bool link_awaits_confirms(const struct link *link)
{
    for (int target = 0; link->attempt && target < TARGET_COUNT; target++)
        if (link->attempt->publishers[target] && link->attempt->publishers[target]->outbox.count)
            return true;
    return false;
}

const char *link_blocked_reason(const struct link *link)
{
    const char *reason = link->attempt ? link->attempt->connection.blocked : "";
    return *reason ? reason : NULL;
}
