#include "uplink/agent_connection.h"

#include "base/units.h"
#include "runtime/report.h"
#include "uplink/publisher.h"

#include <stdlib.h>

enum {
    TELEMETRY_CHANNEL = 1,
    COMMAND_CHANNEL = 2,
};

enum {
    /* A connection that ends sooner, with nothing confirmed, counts as a failure to connect. */
    PROVEN_AFTER_MS = 10000,
    /* A metered link stays open this long for commands, and for their results. */
    LINGER_MS = 5000,
    /* It also stays open for a channel that fails, until that pauses for longer than this. */
    MENDING_MS = 4000,
};

struct agent_connection {
    const struct config *config;
    struct spool *spool;
    const struct counters *counters;
    const struct timekeeper *timekeeper;
    const struct url *url;
    struct origin origin;
    struct broker_memory known; /* when it began */
    struct command_consumers *consumers;
    struct trouble_log *troubles;

    bool is_up;
    bool is_blocked;
    uint64_t confirmed_before;
    int64_t lingers_until_ms;    /* 0 once that is past */
    int64_t unanswered_since_ms; /* 0 while the broker owes the publishers nothing */
    struct pace pace;

    struct publisher *publishers[TARGET_COUNT]; /* NULL until it is needed */
    struct channel publisher_channels[TARGET_COUNT];
    struct connection connection;
};

static bool takes_commands(const struct agent_connection *link)
{
    return link->config->commands.handlers != NULL;
}

static struct channel_plan plan_for(const struct config *config, enum target target)
{
    const struct destination *destination = &config->destinations[target];
    return (struct channel_plan){
        .topology = {.destination = destination},
        .may_declare = config->broker.declare,
        .tries_own_settings = destination_parks(destination),
        .configured_declare = config->broker.declare,
    };
}

static void open_publisher(struct agent_connection *link, enum target target)
{
    struct channel_plan plan = plan_for(link->config, target);
    plan.confirms = true;
    struct channel_memory memory = link->known.publishers[target];
    /* The consumer's channel declares the same ladder. */
    if (target == TARGET_COMMANDS && takes_commands(link))
        memory.has_declared = true;
    struct channel *channel = &link->publisher_channels[target];
    channel_open(channel, &link->connection,
                 target == TARGET_TELEMETRY ? TELEMETRY_CHANNEL : COMMAND_CHANNEL, &plan, memory);

    const struct publisher_services services = {
        .connection = &link->connection,
        .channel = channel,
        .destination = &link->config->destinations[target],
        .origin = link->origin,
        .outbox = spool_outbox(link->spool, target),
        .timekeeper = link->timekeeper,
        .pace = &link->pace,
        .troubles = link->troubles,
    };
    link->publishers[target] = publisher_open(&services);
}

struct agent_connection *agent_connection_open(const struct uplink_services *services,
                                               const struct url *url,
                                               const struct broker_memory *memory,
                                               struct command_consumers *consumers,
                                               struct trouble_log *troubles)
{
    struct agent_connection *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    const struct config *config = services->config;
    const struct broker_access access = {
        .settings = &config->broker,
        .credentials = services->credentials,
        .id = config->id,
        .make_transport = services->make_transport,
        .clock = services->clock,
    };
    link->config = config;
    link->spool = services->spool;
    link->counters = services->counters;
    link->timekeeper = services->timekeeper;
    link->url = url;
    link->origin = broker_access_origin(&access, url);
    link->known = *memory;
    link->consumers = consumers;
    link->troubles = troubles;
    link->confirmed_before = counters_total(services->counters, COUNT_CONFIRMED);
    link->pace = (struct pace){.rate = config->max_rate};
    broker_access_connect(&access, url, &link->connection);
    command_consumers_start_connection(consumers, &link->connection);
    return link;
}

void agent_connection_hang_up(struct agent_connection *link)
{
    command_consumers_send_last_acks(link->consumers);
    connection_close(&link->connection);
}

struct broker_memory agent_connection_close(struct agent_connection *link)
{
    struct broker_memory memory = link->known;
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        if (link->publishers[target])
            memory.publishers[target] = *channel_memory(&link->publisher_channels[target]);
        publisher_close(link->publishers[target]);
    }
    command_consumers_end_connection(link->consumers);
    connection_free(&link->connection);
    free(link);
    return memory;
}

const struct connection *agent_connection_amqp(const struct agent_connection *link)
{
    return &link->connection;
}

bool agent_connection_is_up(const struct agent_connection *link)
{
    return link->is_up;
}

bool agent_connection_has_worked(const struct agent_connection *link)
{
    const struct connection *connection = &link->connection;
    if (counters_total(link->counters, COUNT_CONFIRMED) > link->confirmed_before)
        return true;
    return connection_lasted_ms(connection) >= PROVEN_AFTER_MS;
}

static void take_publisher_frame(struct agent_connection *link, enum target target,
                                 const struct frame *frame)
{
    if (!link->publishers[target])
        return;
    link->unanswered_since_ms = 0;
    enum channel_event event = channel_take(&link->publisher_channels[target], frame);
    publisher_take(link->publishers[target], event, frame);
}

void agent_connection_read(struct agent_connection *link)
{
    struct frame frame;
    while (connection_read(&link->connection, &frame)) {
        if (frame.channel == TELEMETRY_CHANNEL)
            take_publisher_frame(link, TARGET_TELEMETRY, &frame);
        else if (frame.channel == COMMAND_CHANNEL)
            take_publisher_frame(link, TARGET_COMMANDS, &frame);
        else if (command_consumers_take(link->consumers, &frame))
            link->lingers_until_ms = connection_now_ms(&link->connection) + LINGER_MS;
    }
}

static void pump_publisher(struct agent_connection *link, enum target target, enum reach reach,
                           bool is_stopping)
{
    /* Most devices never send a command, and their logins may not. */
    if (!link->publishers[target] &&
        (target == TARGET_TELEMETRY || spool_count(link->spool, target)))
        open_publisher(link, target);
    if (!link->publishers[target])
        return;
    outbox_set_high_only(spool_outbox(link->spool, target), reach == REACH_HIGH);
    publisher_pump(link->publishers[target], !is_stopping);
}

static unsigned urgency_of(const struct agent_connection *link, enum target target)
{
    return outbox_urgency(spool_outbox(link->spool, target));
}

/* The more urgent goes first, since it may take all the room, or all of the pace. */
static void pump_publishers(struct agent_connection *link, enum reach reach, bool is_stopping)
{
    bool commands_wait = link->publishers[TARGET_TELEMETRY] && link->publishers[TARGET_COMMANDS] &&
                         urgency_of(link, TARGET_TELEMETRY) < urgency_of(link, TARGET_COMMANDS);
    pump_publisher(link, commands_wait ? TARGET_TELEMETRY : TARGET_COMMANDS, reach, is_stopping);
    pump_publisher(link, commands_wait ? TARGET_COMMANDS : TARGET_TELEMETRY, reach, is_stopping);
}

/* It warns only of what the last connection did not know. */
static void warn_of_topology(const struct agent_connection *link)
{
    const struct channel_memory *known = &link->known.publishers[TARGET_TELEMETRY];
    const struct channel_memory *learnt =
        channel_memory(&link->publisher_channels[TARGET_TELEMETRY]);
    const struct destination *destination = &link->config->destinations[TARGET_TELEMETRY];
    if (learnt->differs && !known->differs)
        report("warning: the exchange %s exists with other settings, so it parks nothing without "
               "the policy that tarry setup prints",
               destination->exchange);
    if (destination->scheme == SCHEME_LADDER &&
        !channel_memory_may_check(learnt, CHECK_WAIT_QUEUES) && learnt->scope != known->scope)
        report("warning: " CHECK_WAIT_QUEUES_WARNING);
}

static bool has_ended_first_try(const struct channel *channel)
{
    return channel_is_ready(channel) || channel_error(channel);
}

static void report_if_up(struct agent_connection *link)
{
    const struct channel *telemetry = &link->publisher_channels[TARGET_TELEMETRY];
    if (link->is_up || !link->publishers[TARGET_TELEMETRY] || !has_ended_first_try(telemetry))
        return;
    if (!command_consumers_have_started(link->consumers))
        return;
    link->is_up = true;
    report("connected to %s", url_endpoint(link->url).text);
    if (channel_is_ready(telemetry))
        warn_of_topology(link);
}

static void report_alarm_change(struct agent_connection *link)
{
    const char *reason = connection_blocked_reason(&link->connection);
    if (reason && !link->is_blocked)
        report("the broker takes no messages for now: %s", reason);
    else if (!reason && link->is_blocked)
        report("the broker takes messages again");
    link->is_blocked = reason != NULL;
}

static bool has_flights(const struct agent_connection *link, enum target target)
{
    return outbox_has_flights(spool_outbox(link->spool, target));
}

static bool broker_owes_answers(const struct agent_connection *link)
{
    for (enum target target = 0; target < TARGET_COUNT; target++)
        if (link->publishers[target] &&
            (has_flights(link, target) || channel_is_preparing(&link->publisher_channels[target])))
            return true;
    return false;
}

/* A node that is cut off from its cluster can go on sending heartbeats, and confirm nothing. */
static void give_up_if_unanswered(struct agent_connection *link)
{
    struct connection *connection = &link->connection;
    if (link->is_blocked || !broker_owes_answers(link)) {
        link->unanswered_since_ms = 0;
        return;
    }
    int64_t now_ms = connection_now_ms(connection);
    int64_t patience_ms = 20 * SECOND_MS + 5 * broker_heartbeat_ms(&link->config->broker);
    if (!link->unanswered_since_ms) {
        link->unanswered_since_ms = now_ms;
    } else if (connection_is_congested(connection) &&
               connection_last_sent_ms(connection) > link->unanswered_since_ms) {
        /* A large message on a slow link is no silence of the broker's. */
        link->unanswered_since_ms = connection_last_sent_ms(connection);
    } else if (now_ms - link->unanswered_since_ms > patience_ms) {
        struct error error;
        error_set(&error, ERROR_UNAVAILABLE, "the broker sends heartbeats, but confirms nothing");
        connection_fail(connection, &error);
    }
}

void agent_connection_write(struct agent_connection *link, enum reach reach, bool is_stopping)
{
    if (connection_is_open(&link->connection)) {
        command_consumers_pump(link->consumers, !is_stopping);
        pump_publishers(link, reach, is_stopping);
        report_if_up(link);
        report_alarm_change(link);
        give_up_if_unanswered(link);
    }
    connection_flush(&link->connection);
    if (link->lingers_until_ms && connection_now_ms(&link->connection) >= link->lingers_until_ms)
        link->lingers_until_ms = 0;
}

void agent_connection_watch(const struct agent_connection *link, enum reach reach, bool is_stopping,
                            struct poller *poller)
{
    if (reach == REACH_HIGH && link->lingers_until_ms)
        poller_wake_by(poller, link->lingers_until_ms);
    connection_watch(&link->connection, poller);
    if (!connection_is_open(&link->connection))
        return;
    command_consumers_watch(link->consumers, !is_stopping, poller);
    for (enum target target = 0; target < TARGET_COUNT; target++)
        if (link->publishers[target])
            publisher_watch(link->publishers[target], !is_stopping, poller);
}

struct traffic agent_connection_traffic(const struct agent_connection *link)
{
    if (!link->is_up)
        return (struct traffic){0};
    struct traffic traffic = {
        .is_connected = true,
        .is_blocked = link->is_blocked,
        .is_quiet = !link->lingers_until_ms,
    };
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        const struct channel *channel = &link->publisher_channels[target];
        if (has_flights(link, target))
            traffic.is_quiet = false;
        if (!link->publishers[target] || channel_keeps_failing(channel, MENDING_MS))
            continue;
        if (!channel_is_ready(channel))
            traffic.is_set_back = true;
        if (urgency_of(link, target) != OUTBOX_IDLE)
            traffic.has_more = true;
    }
    return traffic;
}
