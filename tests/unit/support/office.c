#include "support/office.h"

#include "base/units.h"
#include "platform/process.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct office office;

static const char *const kind_names[KIND_COUNT] = {"plain", "flaky",    "broken",
                                                   "once",  "detached", "held"};

static struct span body_of(unsigned number)
{
    static char body[16 * 1024];
    size_t size = office.body_bytes ? office.body_bytes : number * 37 % (number % 5 ? 60 : 900);
    for (size_t i = 0; i < size; i++)
        body[i] = (char)(number + i * 7);
    return (struct span){body, size};
}

static unsigned variable(struct span environment, const char *lead)
{
    while (!span_starts_with(environment, lead))
        span_cut(&environment, '\0');
    return (unsigned)strtoul(environment.data + strlen(lead), NULL, 10);
}

pid_t process_start(const struct program *program, int *output, int *data)
{
    if (data)
        *data = -1;
    unsigned number = variable(program->environment, "TARRY_ID=");
    unsigned attempt = variable(program->environment, "TARRY_ATTEMPT=");
    struct order *order = &office.orders[number];
    if (disk.is_off)
        return -1;
    rig_require(span_equals(program->input, body_of(number)) &&
                    span_is(span_of(program->arguments[0]), kind_names[order->kind]),
                "a command runs that was not sent");
    rig_require(attempt > order->last_attempt, "an attempt is made twice");
    rig_require(attempt <= (order->kind == KIND_ONCE || !output ? 1 : 4),
                "there are too many attempts");
    rig_require(!*order->result_id || !output, "a command runs after its result");
    rig_require(!order->is_cancelled, "a cancelled command runs");
    rig_require(machine.wall_ms >= order->due_ms, "a held command is early");
    order->last_attempt = attempt;
    order->starts++;
    office.last_started = number;
    office.last_process++;
    if (output) {
        *output = -1;
        office.processes[office.process_count].id = office.last_process;
        office.processes[office.process_count++].status =
            order->kind == KIND_BROKEN || (order->kind == KIND_FLAKY && attempt < 3);
    }
    return office.last_process;
}

bool process_may_start(const char *program)
{
    return program != NULL;
}

void process_signal_group(pid_t process, int signal_number)
{
    (void)process, (void)signal_number;
}

static void take_back(void)
{
    for (unsigned i = 0; i < office.letter_count; i++)
        office.letters[i].is_out = false;
}

void office_hang_up(void)
{
    struct feed *feed = &office.desk.receiver.feed;
    take_back();
    buffer_clear(&feed->acknowledgements);
    feed->wants_everything = feed->wants_redelivery = false;
    feed->lose(feed->context);
}

static void open_desk(void)
{
    timekeeper_update(&rig.timekeeper, &rig.config.clock);
    rig_require(command_service_open(&office.desk, rig.state.root, &rig.config, &rig.spool,
                                     &rig.timekeeper, &rig.error),
                "the inbox does not open");
    office.is_open = true;
    office.process_count = 0;
    take_back();
}

void office_close(void)
{
    if (office.is_open)
        command_service_close(&office.desk);
    office.is_open = false;
}

void office_restart(void)
{
    office_close();
    rig_restart();
    open_desk();
}

void office_reboot(void)
{
    int64_t wall_ms = machine.wall_ms;
    office_close();
    rig_reboot();
    machine.wall_ms = wall_ms + machine.uptime_ms;
    open_desk();
}

void office_reset(uint64_t seed, int64_t inbox_bytes)
{
    office_close();
    rig_reset(seed, MIB);
    memset(&office, 0, sizeof office);
    for (size_t kind = ERROR_NONE; kind < KIND_COUNT; kind++)
        office.handlers[kind] = (struct handler){
            .next = kind + 1 < KIND_COUNT ? &office.handlers[kind + 1] : NULL,
            .name = kind_names[kind],
            .exec = (char **)&kind_names[kind],
            .timeout_ms = 365 * DAY_MS,
            .retries = 3,
            .retry_delay_ms = 500,
            .once = kind == KIND_ONCE,
            .detach = kind == KIND_DETACHED,
        };
    rig.config.commands.handlers = office.handlers;
    rig.config.clock.mode = CLOCK_MODE_TRUSTED;
    rig.config.commands.concurrency = 2;
    rig.config.commands.inbox_bytes = inbox_bytes;
    rig.config.spool.max_message_bytes = MIB;
    rig.config.commands.results_key = "result";
    machine.wall_ms = INT64_C(1800000000000);
    open_desk();
}

unsigned office_order(enum kind kind, int64_t hold_ms)
{
    office.orders[office.order_count] =
        (struct order){.kind = kind, .due_ms = hold_ms ? machine.wall_ms + hold_ms : 0};
    office.letters[office.letter_count++] = (struct letter){.number = office.order_count};
    return office.order_count++;
}

void office_cancel(unsigned number)
{
    office.orders[number].has_cancel = true;
    office.letters[office.letter_count++] = (struct letter){.number = number, .is_cancel = true};
}

static void deliver(struct letter *letter)
{
    struct feed *feed = &office.desk.receiver.feed;
    const struct order *order = &office.orders[letter->number];
    struct span body = letter->is_cancel ? span_of("") : body_of(letter->number);
    char id[12];
    snprintf(id, sizeof id, "%u", letter->number);
    const struct delivery delivery = {
        .tag = (uint64_t)(letter - office.letters) + 1,
        .is_redelivered = letter->was_delivered,
        .is_readable = true,
        .has_own_key = true,
        .id = span_of(id),
        .type = span_of(kind_names[order->kind]),
        .body_size = body.size,
        .is_cancel = letter->is_cancel,
        .cancels = span_of(id),
        .hold = order->due_ms != 0,
        .due_ms = order->due_ms,
        .deadline_ms = DELIVERY_ABSENT,
    };
    letter->is_out = letter->was_delivered = true;
    feed->begin(feed->context, &delivery);
    feed->add(feed->context, body);
    feed->end(feed->context);
}

static void take_acknowledgements(void)
{
    struct feed *feed = &office.desk.receiver.feed;
    for (size_t at = 0; !disk.is_off && at < feed->acknowledgements.size; at += sizeof(uint64_t)) {
        struct letter *letter =
            &office.letters[*(uint64_t *)(feed->acknowledgements.data + at) - 1];
        struct order *order = &office.orders[letter->number];
        letter->is_acknowledged = true;
        order->is_cancelled |= letter->is_cancel && !order->starts;
    }
    buffer_clear(&feed->acknowledgements);
    if (feed->wants_redelivery)
        office_hang_up();
}

static void take_answer(const struct message *message)
{
    int64_t number = 0;
    rig_require(span_to_number(message->correlation_id, &number) && number < office.order_count,
                "a result appears for no command");
    struct order *order = &office.orders[number];
    struct span status = span_after(message->id, 17);
    order->has_receipt |= span_is(status, "held");
    if (span_is(status, "held") || span_is(status, "too-late") || span_is(status, "remembered"))
        return;
    rig_require(!*order->result_id || span_is(message->id, order->result_id),
                "a command has two results");
    rig_require(!span_is(status, "done") || order->starts, "a command is done that never ran");
    rig_require(!span_is(status, "cancelled") || order->has_cancel,
                "a command is cancelled by nobody");
    rig_require(!order->due_ms || order->has_receipt || span_is(status, "cancelled"),
                "a hold has no receipt");
    snprintf(order->result_id, sizeof order->result_id, "%.*s", SPAN_ARGS(message->id));
}

static void publish(void)
{
    struct outbox *outbox = &rig.outboxes[TARGET_TELEMETRY];
    for (struct message message; !disk.is_off && outbox_next(outbox, ++rig.last_tag, &message);) {
        take_answer(&message);
        outbox_confirm(outbox, rig.last_tag, false, true);
    }
    outbox_settle(outbox);
}

void office_turn(unsigned deliveries, unsigned endings)
{
    office.desk.receiver.feed.is_subscribed = true;
    office.desk.receiver.feed.backlog_count = 0;
    for (struct letter *letter = office.letters;
         deliveries && letter < office.letters + office.letter_count; letter++) {
        if (!letter->is_acknowledged && !letter->is_out) {
            deliver(letter);
            deliveries--;
        }
    }
    command_receiver_settle(&office.desk.receiver);
    take_acknowledgements();
    for (; office.process_count && endings; endings--) {
        office.process_count--;
        runner_take_exit(&office.desk.runner, office.processes[office.process_count].id,
                         office.processes[office.process_count].status);
    }
    command_service_step(&office.desk);
    struct poller poller;
    poller_reset(&poller);
    command_service_watch(&office.desk, &poller);
}

void office_do_anything(void)
{
    uint32_t choice = chance(20);
    enum kind kind = chance(KIND_COUNT);
    if (choice < 5) {
        office_order(kind, kind == KIND_HELD ? 1 + chance(chance(2) ? 3000 : 100000) : 0);
    } else if (choice < 6 && office.order_count) {
        office_cancel(chance(office.order_count));
    } else if (choice < 14) {
        office_turn(chance(4), chance(3));
    } else if (choice < 16) {
        publish();
    } else if (choice < 18) {
        rig_wait(chance(2000));
    } else if (choice < 19) {
        /* The agent takes one, and its acknowledgement is lost. */
        for (unsigned i = 0; i < office.letter_count; i++)
            if (!office.letters[i].is_acknowledged && !office.letters[i].is_out && chance(2))
                deliver(&office.letters[i]);
        office_hang_up();
    } else {
        office_restart();
    }
}

const struct inbox_stats *office_stats(void)
{
    return index_stats(&office.desk.inbox.journal.index);
}

unsigned office_drain(void)
{
    unsigned unanswered = 0;
    for (unsigned idle_turns = 0; idle_turns < 8;) {
        uint64_t version = office.desk.inbox.journal.index.version;
        office_turn(32, 2);
        publish();
        bool is_idle = version == office.desk.inbox.journal.index.version;
        idle_turns = is_idle ? idle_turns + 1 : 0;
        if (is_idle)
            rig_wait(idle_turns < 5 ? 20 * SECOND_MS : DAY_MS);
    }
    for (unsigned number = 0; number < office.order_count; number++)
        unanswered += !*office.orders[number].result_id;
    return unanswered;
}

const char *office_status(unsigned number)
{
    const char *id = office.orders[number].result_id;
    return *id ? id + 17 : "";
}
