#include "uplink/agent_connection.h"

#include "base/units.h"
#include "runtime/report.h"
#include "uplink/channel_numbers.h"
#include "uplink/patience.h"
#include "uplink/target_link.h"
#include "uplink/trial_publisher.h"

#include <stdlib.h>

enum {
    /* A connection that ends sooner, with nothing confirmed, counts as a failure to connect. */
    PROVEN_AFTER_MS = 10000,
    /* A metered link stays open this long for commands, and for their results. */
    LINGER_MS = 5000,
    /* It stays open this long if the broker still owes a consumer something. */
    LONGEST_LINGER_MS = 60000,
    /* It also stays open for a channel that fails, until that pauses for longer than this. */
    MENDING_MS = 4000,
    HEARTBEATS_FOR_A_CONNECTION = 8,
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
    int64_t last_consumer_frame_ms; /* 0 once it has lingered for long enough */
    int64_t answered_after_ms;      /* from the login to the last answer to a publisher */
    struct patience patience;
    struct pace pace;
    struct key_screen screen;

    struct target_link targets[TARGET_COUNT]; /* each is opened when it is needed */
    enum trial_kind trial_kind;
    struct trial_publisher *trial_publisher; /* in a trial, once it has logged in */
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
        .surveys_first = true,
        .confirms = true,
        .configured_declare = config->broker.declare,
    };
}

static struct publisher_services publisher_services_for(struct agent_connection *link,
                                                        enum target target)
{
    return (struct publisher_services){
        .connection = &link->connection,
        .destination = &link->config->destinations[target],
        .origin = link->origin,
        .outbox = spool_outbox(link->spool, target),
        .timekeeper = link->timekeeper,
        .pace = &link->pace,
        .screen = &link->screen,
        .troubles = link->troubles,
    };
}

static void open_target(struct agent_connection *link, enum target target)
{
    const struct channel_plan plan = plan_for(link->config, target);
    struct channel_memory memory = link->known.publishers[target];
    /* The consumer's channel declares the same ladder. */
    if (target == TARGET_COMMANDS && takes_commands(link) && !memory.is_lacking)
        memory.has_declared = true;
    target_link_open(&link->targets[target], target, publisher_services_for(link, target), &plan,
                     memory);
}

/* NOLINTBEGIN(readability-non-const-parameter): it misses the use in an initialiser. */
struct agent_connection *agent_connection_open(const struct uplink_services *services,
                                               const struct url *url,
                                               const struct broker_memory *memory,
                                               struct command_consumers *consumers,
                                               struct trouble_log *troubles, uint64_t *tally_bytes)
/* NOLINTEND(readability-non-const-parameter) */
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
        .tally_bytes = tally_bytes,
    };
    link->config = config;
    link->spool = services->spool;
    link->counters = services->counters;
    link->timekeeper = services->timekeeper;
    link->url = url;
    link->trial_kind = services->trial_kind;
    link->origin = broker_access_origin(&access, url);
    link->known = *memory;
    link->consumers = consumers;
    link->troubles = troubles;
    link->confirmed_before = counters_total(services->counters, COUNT_CONFIRMED);
    link->pace = (struct pace){.rate = config->max_rate};
    broker_access_connect(&access, url, &link->connection);
    if (memory->last_channel)
        connection_limit_channels(&link->connection, memory->last_channel);
    connection_use_gauge(&link->connection, GAUGE_CHANNEL);
    key_screen_open(&link->screen, &link->connection);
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
        if (target_link_is_open(&link->targets[target]))
            memory.publishers[target] = *channel_memory(&link->targets[target].channel);
        target_link_close(&link->targets[target]);
    }
    /* It first does without the probes, and then without all channels that only help. */
    if (connection_had_too_many_channels(&link->connection))
        memory.last_channel = memory.last_channel ? LAST_NEEDED_CHANNEL : FIRST_PROBE_CHANNEL - 1;
    free(link->trial_publisher);
    key_screen_close(&link->screen);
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

bool agent_connection_is_idle(const struct agent_connection *link)
{
    return connection_lasted_ms(&link->connection) - link->answered_after_ms >=
           HEARTBEATS_FOR_A_CONNECTION * link->config->broker.heartbeat_ms;
}

static void take_frame(struct agent_connection *link, const struct frame *frame)
{
    if (command_consumers_take(link->consumers, frame)) {
        link->last_consumer_frame_ms = connection_now_ms(&link->connection);
    } else if (TARRY_WITH_KEY_SCREEN && frame->channel >= FIRST_PROBE_CHANNEL) {
        key_screen_take(&link->screen, frame);
        patience_reset(&link->patience);
    } else if (TARRY_WITH_PUSH && link->trial_publisher) {
        trial_publisher_take(link->trial_publisher, frame);
    } else {
        for (enum target target = 0; target < TARGET_COUNT; target++) {
            if (target_link_take(&link->targets[target], frame)) {
                patience_reset(&link->patience);
                link->answered_after_ms = connection_lasted_ms(&link->connection);
            }
        }
    }
}

void agent_connection_read(struct agent_connection *link)
{
    struct frame frame;
    while (connection_read(&link->connection, &frame))
        take_frame(link, &frame);
}

static unsigned urgency_of(const struct agent_connection *link, enum target target)
{
    return outbox_urgency(spool_outbox(link->spool, target));
}

static void open_targets_that_are_needed(struct agent_connection *link)
{
    if (!target_link_is_open(&link->targets[TARGET_TELEMETRY]))
        open_target(link, TARGET_TELEMETRY);
    /* Most devices never send a command, and their logins may not. A consumer's channel goes first,
     * so that the ladder is not declared twice. */
    if (!target_link_is_open(&link->targets[TARGET_COMMANDS]) &&
        spool_count(link->spool, TARGET_COMMANDS) &&
        command_consumers_have_started(link->consumers))
        open_target(link, TARGET_COMMANDS);
}

/* The more urgent goes first, since it may take all the room, or all of the pace. */
static void pump_channels(struct agent_connection *link, bool may_start)
{
    struct target_link *telemetry = &link->targets[TARGET_TELEMETRY];
    struct target_link *commands = &link->targets[TARGET_COMMANDS];
    target_link_pump_express(telemetry, may_start);
    target_link_pump_express(commands, may_start);
    /* On a link that keeps dropping, one whole ladder is worth more than two halves. */
    if (!channel_is_ready(&telemetry->channel))
        target_link_pump(telemetry, may_start);
    command_consumers_pump(link->consumers, may_start);

    bool commands_wait = urgency_of(link, TARGET_TELEMETRY) < urgency_of(link, TARGET_COMMANDS);
    target_link_pump(commands_wait ? telemetry : commands, may_start);
    target_link_pump(commands_wait ? commands : telemetry, may_start);
}

/* It warns only of what the last connection did not know. */
static void warn_of_topology(const struct agent_connection *link)
{
    const struct channel_memory *known = &link->known.publishers[TARGET_TELEMETRY];
    const struct channel_memory *learnt = channel_memory(&link->targets[TARGET_TELEMETRY].channel);
    const struct destination *destination = &link->config->destinations[TARGET_TELEMETRY];
    if (learnt->differs && !known->differs)
        report("warning: the exchange %s exists with other settings, so it parks nothing without "
               "the policy that tarry setup prints",
               destination->exchange);
    if (destination_scheme(destination) == SCHEME_LADDER &&
        !channel_memory_may_check(learnt, CHECK_WAIT_QUEUES) && learnt->scope != known->scope)
        report("warning: " CHECK_WAIT_QUEUES_WARNING);
}

static bool has_ended_first_try(const struct channel *channel)
{
    return channel_is_ready(channel) || channel_error(channel);
}

static void report_if_up(struct agent_connection *link)
{
    const struct channel *telemetry = &link->targets[TARGET_TELEMETRY].channel;
    if (link->is_up || !has_ended_first_try(telemetry))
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

static bool broker_owes_answers(const struct agent_connection *link)
{
    for (enum target target = 0; target < TARGET_COUNT; target++)
        if (target_link_awaits_answers(&link->targets[target]))
            return true;
    return key_screen_is_busy(&link->screen);
}

static void give_up_if_unanswered(struct agent_connection *link)
{
    struct connection *connection = &link->connection;
    if (link->is_blocked || !broker_owes_answers(link)) {
        patience_reset(&link->patience);
    } else if (patience_has_run_out(&link->patience, connection,
                                    broker_heartbeat_ms(&link->config->broker))) {
        struct error error;
        error_set(&error, ERROR_UNAVAILABLE, "the broker sends heartbeats, but confirms nothing");
        connection_fail(connection, &error);
    }
}

static int64_t lingers_until_ms(const struct agent_connection *link)
{
    bool is_owed = command_consumers_are_awaiting(link->consumers);
    return link->last_consumer_frame_ms + (is_owed ? LONGEST_LINGER_MS : LINGER_MS);
}

static void limit_messages(struct agent_connection *link, enum reach reach, uint64_t left_bytes)
{
    outbox_set_high_only(spool_outbox(link->spool, TARGET_TELEMETRY),
                         reach == REACH_HIGH || !left_bytes);
    outbox_set_high_only(spool_outbox(link->spool, TARGET_COMMANDS), reach == REACH_HIGH);
    /* One turn can write megabytes, so the allowance stops it where the budget ends. */
    connection_allow(&link->connection, left_bytes ? left_bytes : UINT64_MAX);
}

static void pump_trial(struct agent_connection *link, bool may_start)
{
    const struct channel_plan plan = plan_for(link->config, TARGET_TELEMETRY);
    if (!link->trial_publisher)
        link->trial_publisher =
            trial_publisher_open(publisher_services_for(link, TARGET_TELEMETRY), &plan,
                                 link->config, link->trial_kind == TRIAL_OF_SETTINGS);
    if (link->trial_publisher)
        trial_publisher_pump(link->trial_publisher);
    command_consumers_pump(link->consumers, may_start);
}

enum progress agent_connection_trial_progress(const struct agent_connection *link,
                                              struct error *error)
{
    if (!link->trial_publisher)
        return PROGRESS_WAITING;
    enum progress progress = trial_publisher_progress(link->trial_publisher, error);
    if (progress == PROGRESS_DONE && !command_consumers_have_subscribed(link->consumers))
        return PROGRESS_WAITING;
    return progress;
}

void agent_connection_write(struct agent_connection *link, enum reach reach, uint64_t left_bytes,
                            bool is_stopping)
{
    if (TARRY_WITH_PUSH && link->trial_kind && connection_is_open(&link->connection)) {
        pump_trial(link, !is_stopping);
    } else if (connection_is_open(&link->connection)) {
        open_targets_that_are_needed(link);
        limit_messages(link, reach, left_bytes);
        pump_channels(link, !is_stopping);
        report_if_up(link);
        report_alarm_change(link);
        give_up_if_unanswered(link);
        if (!broker_owes_answers(link))
            connection_rest_gauge(&link->connection);
    }
    connection_flush(&link->connection);
    connection_update_tally(&link->connection);
    if (connection_now_ms(&link->connection) >= lingers_until_ms(link))
        link->last_consumer_frame_ms = 0;
}

void agent_connection_watch(const struct agent_connection *link, enum reach reach, bool is_stopping,
                            struct poller *poller)
{
    if (reach == REACH_HIGH && link->last_consumer_frame_ms)
        poller_wake_by(poller, lingers_until_ms(link));
    connection_watch(&link->connection, poller);
    if (!connection_is_open(&link->connection))
        return;
    command_consumers_watch(link->consumers, !is_stopping, poller);
    if (TARRY_WITH_PUSH && link->trial_publisher)
        trial_publisher_watch(link->trial_publisher, poller);
    for (enum target target = 0; target < TARGET_COUNT; target++)
        target_link_watch(&link->targets[target], !is_stopping, poller);
}

/* A high message can be confirmed before the consumers have had their turn. */
static bool is_coming_up(const struct agent_connection *link)
{
    const struct connection *connection = &link->connection;
    return connection_is_open(connection) &&
           (link->last_consumer_frame_ms || connection_lasted_ms(connection) < LONGEST_LINGER_MS);
}

struct traffic agent_connection_traffic(const struct agent_connection *link)
{
    if (!link->is_up)
        return (struct traffic){.is_connected = is_coming_up(link), .is_set_back = true};
    struct traffic traffic = {
        .is_connected = true,
        .is_blocked = link->is_blocked,
        .is_quiet = !link->last_consumer_frame_ms && !connection_is_in_frame(&link->connection),
    };
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        const struct channel *channel = &link->targets[target].channel;
        if (outbox_has_any_flights(spool_outbox(link->spool, target)))
            traffic.is_quiet = false;
        if (!target_link_is_open(&link->targets[target]) ||
            channel_keeps_failing(channel, MENDING_MS))
            continue;
        if (!channel_is_ready(channel))
            traffic.is_set_back = true;
        if (urgency_of(link, target) != OUTBOX_IDLE)
            traffic.has_more = true;
    }
    return traffic;
}
