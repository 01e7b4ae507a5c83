#include "support/uplink_rig.h"

#include "base/units.h"
#include "support/fake_machine.h"
#include "support/sim_disk.h"

#include <string.h>

enum {
    MOST_TURNS_IN_A_MILLISECOND = 5000,
};

struct uplink_rig agent;

static struct message message_of(const struct publication *publication)
{
    struct wire_properties properties = wire_read_properties(buffer_span(&publication->header));
    bool is_command = span_starts_with(span_of(publication->exchange), "commands");
    return (struct message){
        .id = properties.id,
        .key = span_of(publication->key),
        .type = properties.type,
        .correlation_id = properties.correlation_id,
        .body = buffer_span(&publication->body),
        .target = is_command ? TARGET_COMMANDS : TARGET_TELEMETRY,
        .seq = (uint64_t)wire_find_number(properties.headers, "tarry-seq"),
    };
}

/* A message may come late only if a closed channel can have made it count as refused. */
static void check_order(unsigned number)
{
    struct message sent = rig_message(number);
    unsigned *next = &agent.next_in_order[sent.target][sent.priority];
    if (sent.delay_ms || agent.closes_before[number] != broker.close_count)
        return;
    rig_require(number >= *next, "a message overtakes an earlier one of its priority");
    *next = number + 1;
}

static enum verdict judge(const struct publication *publication)
{
    static const enum verdict refusals[] = {VERDICT_NACK, VERDICT_RETURN, VERDICT_CLOSE};
    for (unsigned number = 0; number < BROKER_CHANNELS; number++)
        rig_require(broker.channels[number].unconfirmed_count <= OUTBOX_WINDOW,
                    "more messages are in flight than the window holds");
    struct message message = message_of(publication);
    struct fate *fate = rig_identify(&message);
    if (fate) {
        unsigned number = (unsigned)(fate - rig.fates);
        rig_require(!fate->is_cancelled, "a cancelled message is sent");
        if (!fate->publishes++)
            check_order(number);
        if (agent.verdicts[number] != VERDICT_CONFIRM)
            return agent.verdicts[number];
    }
    return chance(100) < agent.refusal_percent ? refusals[chance(COUNT_OF(refusals))]
                                               : VERDICT_CONFIRM;
}

static void keep(const struct publication *publication)
{
    struct message message = message_of(publication);
    if (span_is(message.type, RESULT_TYPE)) {
        command_rig_take_answer(&message);
        return;
    }
    struct fate *fate = rig_identify(&message);
    rig_require(fate != NULL, "a message appears that was not sent");
    if (!fate)
        return;
    rig_require(publication->delivery_ms >= fate->due_ms, "a message is early");
    fate->confirms++;
}

static int64_t uptime_ms(void)
{
    return machine.uptime_ms;
}

/* Lets the broker work, and the time pass, until the agent wakes. Returns false at `end_ms`. */
static bool sleep_until(const struct poller *poller, int64_t end_ms)
{
    int64_t wake_ms = poller->wake_ms;
    if (poller->wall_wake_ms != INT64_MAX &&
        poller->wall_wake_ms - machine.wall_ms < wake_ms - machine.uptime_ms)
        wake_ms = machine.uptime_ms + poller->wall_wake_ms - machine.wall_ms;
    for (;;) {
        broker_work();
        if (broker_wakes_agent() || machine.uptime_ms >= wake_ms)
            return true;
        if (machine.uptime_ms >= end_ms)
            return false;
        int64_t next_ms = broker_due_ms();
        next_ms = wake_ms < next_ms ? wake_ms : next_ms;
        machine_wait((end_ms < next_ms ? end_ms : next_ms) - machine.uptime_ms);
    }
}

static void fake_sleep(struct poller *poller)
{
    sleep_until(poller, INT64_MAX);
}

static void open_uplink(void)
{
    static const struct clock_source fake_clock = {.uptime_ms = uptime_ms, .sleep = fake_sleep};
    const struct uplink_services services = {
        .config = &rig.config,
        .credentials = &agent.credentials,
        .spool = rig.spool,
        .counters = &rig.counters,
        .timekeeper = &rig.timekeeper,
        .commands = commands.callbacks,
        .make_transport = broker_connect,
        .clock = &fake_clock,
    };
    rig_require(uplink_open(&agent.uplink, &services, &rig.error), "the uplink does not open");
}

void uplink_rig_close(void)
{
    broker_cut_connection();
    uplink_close(agent.uplink);
    agent.uplink = NULL;
}

static struct destination ladder(const char *exchange, const char *prefix)
{
    return (struct destination){
        .exchange = exchange,
        .prefix = prefix,
        .park = true,
        .resolution_ms = 1,
        .max_delay_ms = DAY_MS,
    };
}

void uplink_rig_reset(uint64_t seed)
{
    static struct url urls[BROKER_NODES] = {{.host = "first", .port = 0, .vhost = "/"},
                                            {.host = "second", .port = 1, .vhost = "/"}};
    static char *keys[] = {"pump-7", NULL};
    uplink_rig_close();
    broker_reset();
    broker.judge = judge;
    broker.keep = keep;
    memset(&agent, 0, sizeof agent);
    command_rig_reset(seed, UPLINK_RIG_INBOX_BYTES);
    commands.may_reorder = true;

    struct config *config = &rig.config;
    config->id = "pump-7";
    config->broker = (struct broker_settings){.urls = {.items = urls, .count = BROKER_NODES},
                                              .heartbeat_ms = 10 * SECOND_MS,
                                              .declare = true};
    config->destinations[TARGET_TELEMETRY] = ladder("telemetry", "telemetry.delay");
    config->destinations[TARGET_COMMANDS] = ladder("commands", "commands.delay");
    config->commands.queue = "commands.pump-7";
    config->commands.keys = keys;
    config->spool.max_size_bytes = UPLINK_RIG_SPOOL_BYTES;
    spool_configure(rig.spool, &config->spool);
    open_uplink();
}

void uplink_rig_cut_power(void)
{
    disk.is_off = true;
    /* What the agent has written before the cut may still arrive. */
    broker_work();
    uplink_rig_close();
    command_rig_reboot();
    open_uplink();
}

/* These follow take_turn(), end_turn() and sleep_until_due() of agent/agent.c. */
static void take_turn(void)
{
    command_rig_end_handlers(CONFIG_MAX_CONCURRENCY);
    uplink_read(agent.uplink);
    command_service_commit(&commands.service);
    uplink_write(agent.uplink);
    command_service_step(&commands.service);
}

static bool end_turn_and_sleep(int64_t end_ms)
{
    command_service_end_turn(&commands.service);
    spool_step(rig.spool);

    struct poller poller;
    poller_reset(&poller);
    broker.watched_events = 0;
    poller_wake_by(&poller, spool_due_ms(rig.spool));
    command_service_watch(&commands.service, &poller);
    uplink_watch(agent.uplink, &poller);
    /* A handler ends at once, and its signal wakes the agent. */
    if (commands.process_count)
        poller_wake_by(&poller, 0);
    return sleep_until(&poller, end_ms);
}

unsigned uplink_rig_send(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        agent.closes_before[rig.sent_count + i] = broker.close_count;
    unsigned accepted_count = rig_send(count);
    take_turn();
    return accepted_count;
}

/* An agent that is asleep must have nothing to send, and no connection to make. */
static void check_sleep(void)
{
    uint64_t written_bytes = broker.written_bytes;
    unsigned connect_count = broker.connect_count;
    take_turn();
    rig_require(broker.written_bytes == written_bytes && broker.connect_count == connect_count,
                "the agent sleeps while it has work");
}

void uplink_rig_run_for(int64_t duration_ms)
{
    int64_t end_ms = machine.uptime_ms + duration_ms;
    int64_t last_ms = -1;
    unsigned turn_count = 0;
    while (!rig.violation && !disk.is_off) {
        if (!end_turn_and_sleep(end_ms)) {
            check_sleep();
            return;
        }
        turn_count = machine.uptime_ms == last_ms ? turn_count + 1 : 0;
        last_ms = machine.uptime_ms;
        rig_require(turn_count < MOST_TURNS_IN_A_MILLISECOND, "the loop never sleeps");
        take_turn();
    }
}
