#include "support/command_rig.h"

#include "base/units.h"
#include "platform/process.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct command_rig commands;

static const char *const kind_names[KIND_COUNT] = {"plain", "flaky",    "broken",
                                                   "once",  "detached", "held"};

static struct span body_of(unsigned number)
{
    static char body[16 * 1024];
    size_t size = commands.body_bytes ? commands.body_bytes : number * 37 % (number % 5 ? 60 : 900);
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

bool process_prepare(struct process *process, const struct program *program)
{
    commands.fork_count++;
    if (commands.cannot_fork) {
        errno = EAGAIN;
        return false;
    }
    unsigned number = variable(program->environment, "TARRY_ID=");
    const char *kind_name = kind_names[commands.orders[number].kind];
    rig_require(disk.is_off || (span_equals(program->input, body_of(number)) &&
                                span_is(span_of(program->arguments[0]), kind_name)),
                "a command runs that was not sent");
    commands.prepared.number = number;
    commands.prepared.attempt = variable(program->environment, "TARRY_ATTEMPT=");
    commands.prepared.is_detached = program->mode == PROCESS_DETACHED;
    *process = (struct process){
        .id = ++commands.last_process, .gate_fd = -1, .output_fd = -1, .data_fd = -1};
    return true;
}

void process_release(struct process *process)
{
    unsigned attempt = commands.prepared.attempt;
    bool is_detached = commands.prepared.is_detached;
    struct order *order = &commands.orders[commands.prepared.number];
    if (disk.is_off)
        return;
    rig_require(attempt > order->last_attempt, "an attempt is made twice");
    rig_require(attempt <= (order->kind == KIND_ONCE || is_detached ? 1 : 4),
                "there are too many attempts");
    rig_require(!*order->result_id || is_detached, "a command runs after its result");
    rig_require(!order->is_cancelled, "a cancelled command runs");
    rig_require(machine.wall_ms >= order->due_ms, "a held command is early");
    order->last_attempt = attempt;
    order->starts++;
    commands.last_started = commands.prepared.number;
    if (!is_detached) {
        commands.processes[commands.process_count].id = process->id;
        commands.processes[commands.process_count++].status =
            order->kind == KIND_BROKEN || (order->kind == KIND_FLAKY && attempt < 3);
    }
}

void process_abandon(struct process *process)
{
    (void)process;
}

void process_leave_reader(int *pipe_fd)
{
    *pipe_fd = -1;
}

/* Exits come only from command_rig_end_handlers(). */
bool process_reap_one(pid_t process, int *status)
{
    (void)process;
    *status = 0;
    return false;
}

bool process_may_start(const char *program)
{
    return program != NULL;
}

void process_signal_group(pid_t process, int signal_number)
{
    (void)process, (void)signal_number;
}

void command_rig_take_back(void)
{
    for (unsigned i = 0; i < commands.queued_count; i++)
        commands.queue[i].is_out = false;
}

void command_rig_hang_up(void)
{
    command_rig_take_back();
    commands.callbacks.end_subscription(commands.callbacks.owner);
}

static void open_service(void)
{
    timekeeper_update(&rig.timekeeper, &rig.config.clock);
    bool is_open = inbox_open(&commands.inbox, rig.state.root, &rig.config.commands, &rig.counters,
                              &rig.timekeeper, &rig.error);
    rig_require(is_open, "the inbox does not open");
    const struct command_context context = {
        .settings = &rig.config.commands, .timekeeper = &rig.timekeeper, .inbox = commands.inbox};
    command_service_open(&commands.service, context, rig.spool);
    commands.callbacks = command_service_callbacks(&commands.service);
    commands.is_open = true;
    commands.process_count = 0;
    command_rig_take_back();
}

void command_rig_close(void)
{
    if (!commands.is_open)
        return;
    command_service_close(&commands.service);
    inbox_close(commands.inbox);
    commands.is_open = false;
}

void command_rig_restart(void)
{
    command_rig_close();
    rig_restart();
    open_service();
}

void command_rig_reboot(void)
{
    int64_t wall_ms = machine.wall_ms;
    command_rig_close();
    rig_reboot();
    machine.wall_ms = wall_ms + machine.uptime_ms;
    open_service();
}

void command_rig_reset(uint64_t seed, int64_t inbox_bytes)
{
    command_rig_close();
    rig_reset(seed, MIB);
    memset(&commands, 0, sizeof commands);
    for (size_t kind = ERROR_NONE; kind < KIND_COUNT; kind++)
        commands.handlers[kind] = (struct handler){
            .next = kind + 1 < KIND_COUNT ? &commands.handlers[kind + 1] : NULL,
            .name = kind_names[kind],
            .exec = (char **)&kind_names[kind],
            .timeout_ms = 365 * DAY_MS,
            .retries = 3,
            .retry_delay_ms = 500,
            .once = kind == KIND_ONCE,
            .detach = kind == KIND_DETACHED,
        };
    rig.config.commands.handlers = commands.handlers;
    rig.config.clock.mode = CLOCK_MODE_TRUSTED;
    rig.config.commands.concurrency = 2;
    rig.config.commands.inbox_bytes = inbox_bytes;
    rig.config.commands.max_message_bytes = MIB;
    rig.config.commands.results_key = "result";
    machine.wall_ms = INT64_C(1800000000000);
    open_service();
}

unsigned command_rig_order(enum kind kind, int64_t hold_ms)
{
    commands.orders[commands.order_count] =
        (struct order){.kind = kind, .due_ms = hold_ms ? machine.wall_ms + hold_ms : 0};
    commands.queue[commands.queued_count++] = (struct queued){.number = commands.order_count};
    return commands.order_count++;
}

void command_rig_cancel(unsigned number)
{
    commands.orders[number].has_cancel = true;
    commands.queue[commands.queued_count++] = (struct queued){.number = number, .is_cancel = true};
}

struct span command_rig_body(const struct queued *queued)
{
    return queued->is_cancel ? span_of("") : body_of(queued->number);
}

const char *command_rig_type(const struct queued *queued)
{
    return kind_names[commands.orders[queued->number].kind];
}

static void deliver(struct queued *queued)
{
    const struct consumer_callbacks *callbacks = &commands.callbacks;
    const struct order *order = &commands.orders[queued->number];
    struct span body = command_rig_body(queued);
    char id[12];
    snprintf(id, sizeof id, "%u", queued->number);
    const struct delivery delivery = {
        .tag = (uint64_t)(queued - commands.queue) + 1,
        .is_redelivered = queued->was_delivered,
        .is_readable = true,
        .has_own_key = true,
        .id = span_of(id),
        .type = span_of(command_rig_type(queued)),
        .body_size = body.size,
        .is_cancel = queued->is_cancel,
        .cancels = span_of(id),
        .hold = order->due_ms != 0,
        .due_ms = order->due_ms,
        .deadline_ms = DELIVERY_ABSENT,
    };
    queued->is_out = queued->was_delivered = true;
    callbacks->begin_delivery(callbacks->owner, &delivery);
    callbacks->add_body(callbacks->owner, body);
    callbacks->end_delivery(callbacks->owner);
}

void command_rig_take_ack(struct queued *queued)
{
    struct order *order = &commands.orders[queued->number];
    queued->is_acknowledged = true;
    order->is_cancelled |= queued->is_cancel && !order->starts;
}

static void take_acknowledgements(void)
{
    const struct consumer_callbacks *callbacks = &commands.callbacks;
    uint64_t tag;
    while (callbacks->take_acks(callbacks->owner, &tag, 1))
        if (!disk.is_off)
            command_rig_take_ack(&commands.queue[tag - 1]);
    if (callbacks->requests(callbacks->owner).wants_redelivery)
        command_rig_hang_up();
}

void command_rig_take_answer(const struct message *message)
{
    int64_t number = 0;
    rig_require(span_to_number(message->correlation_id, &number) && number < commands.order_count,
                "a result appears for no command");
    struct order *order = &commands.orders[number];
    struct span status = span_after(message->id, 17);
    order->has_receipt |= span_is(status, "held");
    if (span_is(status, "held") || span_is(status, "too-late") || span_is(status, "remembered"))
        return;
    rig_require(!*order->result_id || span_is(message->id, order->result_id),
                "a command has two results");
    rig_require(!span_is(status, "done") || order->starts, "a command is done that never ran");
    rig_require(!span_is(status, "cancelled") || order->has_cancel,
                "a command is cancelled by nobody");
    rig_require(!order->due_ms || order->has_receipt || span_is(status, "cancelled") ||
                    commands.may_reorder,
                "a hold's result comes before its receipt");
    snprintf(order->result_id, sizeof order->result_id, "%.*s", SPAN_ARGS(message->id));
}

static void publish(void)
{
    struct outbox *outbox = rig.outboxes[TARGET_TELEMETRY];
    for (struct message message; !disk.is_off && outbox_next(outbox, ++rig.last_tag, &message);) {
        command_rig_take_answer(&message);
        outbox_confirm(outbox, rig.last_tag, false);
    }
    outbox_settle(outbox);
}

void command_rig_end_handlers(unsigned count)
{
    for (; commands.process_count && count; count--) {
        commands.process_count--;
        command_service_take_exit(&commands.service, commands.processes[commands.process_count].id,
                                  commands.processes[commands.process_count].status);
    }
}

void command_rig_turn(unsigned deliveries, unsigned endings)
{
    commands.callbacks.take_count(commands.callbacks.owner, 0);
    for (struct queued *queued = commands.queue;
         deliveries && queued < commands.queue + commands.queued_count; queued++) {
        if (!queued->is_acknowledged && !queued->is_out) {
            deliver(queued);
            deliveries--;
        }
    }
    command_service_commit(&commands.service);
    take_acknowledgements();
    command_rig_end_handlers(endings);
    command_service_step(&commands.service);
    command_service_end_turn(&commands.service);
}

void command_rig_do_anything(void)
{
    uint32_t choice = chance(20);
    enum kind kind = chance(KIND_COUNT);
    if (choice < 5) {
        command_rig_order(kind, kind == KIND_HELD ? 1 + chance(chance(2) ? 3000 : 100000) : 0);
    } else if (choice < 6 && commands.order_count) {
        command_rig_cancel(chance(commands.order_count));
    } else if (choice < 14) {
        command_rig_turn(chance(4), chance(3));
    } else if (choice < 16) {
        publish();
    } else if (choice < 18) {
        rig_wait(chance(2000));
    } else if (choice < 19) {
        /* The agent takes one, and its acknowledgement is lost. */
        for (unsigned i = 0; i < commands.queued_count; i++)
            if (!commands.queue[i].is_acknowledged && !commands.queue[i].is_out && chance(2))
                deliver(&commands.queue[i]);
        command_rig_hang_up();
    } else {
        command_rig_restart();
    }
}

unsigned command_rig_drain(void)
{
    for (unsigned idle_turns = 0; idle_turns < 8;) {
        uint64_t version = inbox_version(commands.inbox);
        command_rig_turn(32, 2);
        publish();
        bool is_idle = version == inbox_version(commands.inbox);
        idle_turns = is_idle ? idle_turns + 1 : 0;
        if (is_idle)
            rig_wait(idle_turns < 5 ? 20 * SECOND_MS : DAY_MS);
    }
    return command_rig_count_unanswered();
}

unsigned command_rig_count_unanswered(void)
{
    unsigned unanswered = 0;
    for (unsigned number = 0; number < commands.order_count; number++) {
        const struct order *order = &commands.orders[number];
        bool owes_receipt = order->due_ms && !order->has_receipt &&
                            strcmp(command_rig_status(number), "cancelled") != 0;
        unanswered += !*order->result_id || owes_receipt;
    }
    return unanswered;
}

const char *command_rig_status(unsigned number)
{
    const char *id = commands.orders[number].result_id;
    return *id ? id + 17 : "";
}
