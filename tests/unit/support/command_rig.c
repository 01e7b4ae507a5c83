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
    if (commands.orders[number].body_bytes)
        size = commands.orders[number].body_bytes;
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
    rig_require(!order->is_cancelled || order->is_forgotten, "a cancelled command runs");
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

static void open_service(void)
{
    timekeeper_update(&rig.timekeeper, &rig.config.clock);
    bool is_open = inbox_open(&commands.inbox, rig.state.root, &rig.config.commands, &rig.counters,
                              &rig.timekeeper, &rig.error);
    rig_require(is_open, "the inbox does not open");
    const struct command_context context = {
        .settings = &rig.config.commands,
        .schedules = &rig.config.schedules,
        .timekeeper = &rig.timekeeper,
        .inbox = commands.inbox,
        .counters = &rig.counters,
        .locks = &commands.locks,
        .groups = &commands.groups,
    };
    commands.locks = (struct locks){0};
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
    memset(commands.orders, 0, commands.order_count * sizeof *commands.orders);
    memset(commands.queue, 0, commands.queued_count * sizeof *commands.queue);
    memset(&commands, 0, offsetof(struct command_rig, orders));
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
    rig.config.commands.remember_ms = 10 * MINUTE_MS;
    rig.config.commands.inbox_bytes = inbox_bytes;
    rig.config.commands.max_message_bytes = MIB;
    rig.config.commands.results_key = "result";
    machine.wall_ms = INT64_C(1800000000000);
    open_service();
}

void command_rig_use_cancel_queue(void)
{
    rig.config.commands.cancel_queue = "cancels";
}

unsigned command_rig_plan(enum kind kind)
{
    commands.orders[commands.order_count] = (struct order){.kind = kind};
    return commands.order_count++;
}

void command_rig_send(unsigned number)
{
    commands.queue[commands.queued_count++] = (struct queued){.number = number};
}

unsigned command_rig_order(enum kind kind, int64_t hold_ms)
{
    unsigned number = command_rig_plan(kind);
    commands.orders[number].due_ms = hold_ms ? machine.wall_ms + hold_ms : 0;
    command_rig_send(number);
    return number;
}

void command_rig_cancel(unsigned number)
{
    commands.orders[number].has_cancel = true;
    commands.queue[commands.queued_count++] = (struct queued){.number = number, .is_cancel = true};
    if (rig.config.commands.cancel_queue)
        commands.copies[commands.copy_count++] = commands.queue[commands.queued_count - 1];
}

struct span command_rig_body(const struct queued *queued)
{
    return queued->is_cancel ? span_of("") : body_of(queued->number);
}

const char *command_rig_type(const struct queued *queued)
{
    return kind_names[commands.orders[queued->number].kind];
}

void command_rig_take_answer(const struct message *message)
{
    int64_t number = 0;
    rig_require(span_to_number(message->correlation_id, &number) && number < commands.order_count,
                "a result appears for no command");
    struct order *order = &commands.orders[number];
    struct span status = span_after(message->id, 17);
    if (span_find(message->body, span_of("\"duplicate\":true"))) {
        order->duplicate_count++;
        return;
    }
    order->has_receipt |= span_is(status, "held");
    order->is_forgotten |= span_is(status, "forgotten");
    if (span_is(status, "held") || span_is(status, "too-late") || span_is(status, "remembered") ||
        span_is(status, "forgotten"))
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

void command_rig_publish(void)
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
    command_rig_deliver(deliveries);
    command_service_commit(&commands.service);
    command_rig_pump();
    command_rig_end_handlers(endings);
    command_service_step(&commands.service);
    command_service_end_turn(&commands.service);
}

void command_rig_do_anything(void)
{
    uint32_t choice = chance(20);
    enum kind kind = chance(KIND_COUNT);
    if (!commands.order_count && chance(4) == 0)
        command_rig_use_cancel_queue();
    if (choice < 5) {
        command_rig_order(kind, kind == KIND_HELD ? 1 + chance(chance(2) ? 3000 : 100000) : 0);
    } else if (choice < 6 && commands.order_count) {
        command_rig_cancel(chance(commands.order_count));
    } else if (choice < 14) {
        command_rig_turn(chance(4), chance(3));
    } else if (choice < 16) {
        command_rig_publish();
    } else if (choice < 18) {
        rig_wait(chance(2000));
    } else if (choice < 19) {
        /* The agent takes some, and their acknowledgements are lost. */
        command_rig_deliver(chance(4));
        command_rig_hang_up();
    } else {
        command_rig_restart();
    }
}

unsigned command_rig_drain(void)
{
    for (unsigned idle_turns = 0; idle_turns < 8;) {
        uint64_t version = inbox_version(commands.inbox);
        unsigned delivery_count = commands.delivery_count;
        command_rig_turn(32, 2);
        command_rig_publish();
        bool is_idle =
            version == inbox_version(commands.inbox) && delivery_count == commands.delivery_count;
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
