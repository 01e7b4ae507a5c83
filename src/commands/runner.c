#include "commands/runner.h"

#include "base/report.h"
#include "commands/admission.h"
#include "config/units.h"
#include "platform/clock.h"
#include "platform/file.h"
#include "platform/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KILL_AFTER_MS = 1000,
    /* A handler that floods its output gets this much of each turn. */
    OUTPUT_READS_IN_A_TURN = 16,
};

void runner_open(struct runner *runner, const struct config *config,
                 const struct timekeeper *timekeeper)
{
    *runner =
        (struct runner){.config = config, .timekeeper = timekeeper, .input = -1, .output = -1};
}

void runner_close(struct runner *runner)
{
    if (runner->state == RUNNER_RUNNING)
        process_signal_group(runner->command.process, SIGKILL);
    file_close(&runner->input);
    file_close(&runner->output);
}

void runner_stop(struct runner *runner)
{
    runner->is_stopping = true;
    if (runner->state == RUNNER_RUNNING)
        process_signal_group(runner->command.process, SIGTERM);
}

bool runner_is_free(const struct runner *runner)
{
    return runner->state <= RUNNER_RECEIVING && !runner->is_stopping;
}

bool runner_awaits_clock(const struct runner *runner)
{
    return runner->state == RUNNER_WAITING && runner->command.deadline_ms >= 0 &&
           !runner->timekeeper->trusted;
}

/* FNV-1a */
static uint64_t hash(const char *id)
{
    uint64_t value = UINT64_C(0xCBF29CE484222325);
    for (; *id; id++)
        value = (value ^ (uint8_t)*id) * UINT64_C(0x100000001B3);
    return value;
}

static bool was_handled(const struct runner *runner)
{
    uint64_t wanted = hash(runner->command.id);
    for (size_t i = 0; i < RUNNER_REMEMBERED_IDS; i++)
        if (runner->handled[i] == wanted)
            return *runner->command.id;
    return false;
}

static void tell(const struct command *command, const char *event, const char *detail)
{
    report("command %s (%s) %s%s", *command->id ? command->id : "with no id",
           *command->type ? command->type : "default", event, detail);
}

static void finish(struct runner *runner, enum counter outcome)
{
    runner->state = RUNNER_FINISHED;
    runner->command.succeeded = outcome == COUNT_COMMANDS_DONE;
    ledger_count(runner->timekeeper->ledger, outcome, 1);
    if (runner->command.attempts)
        runner->handled[runner->handled_count++ % RUNNER_REMEMBERED_IDS] = hash(runner->command.id);
}

static void refuse(struct runner *runner, const char *reason)
{
    tell(&runner->command, "is refused: ", reason);
    finish(runner, COUNT_COMMANDS_REFUSED);
}

static void begin(void *context, const struct delivery *delivery)
{
    struct runner *runner = context;
    if (runner->state > RUNNER_RECEIVING)
        return;
    struct command *command = &runner->command;
    *command = (struct command){
        .refusal = admission_refusal(runner->config, delivery),
        .deadline_ms = delivery->deadline_ms,
    };
    snprintf(command->id, sizeof command->id, "%.*s", SPAN_ARGS(delivery->id));
    snprintf(command->key, sizeof command->key, "%.*s", SPAN_ARGS(delivery->key));
    snprintf(command->type, sizeof command->type, "%.*s", SPAN_ARGS(delivery->type));
    runner->state = RUNNER_RECEIVING;
    file_close(&runner->input);
    if (!command->refusal && (runner->input = process_make_input()) < 0)
        command->refusal = "there is no memory for its body";
}

static void add(void *context, struct span part)
{
    struct runner *runner = context;
    if (runner->state == RUNNER_RECEIVING && !runner->command.refusal &&
        !file_write_all(runner->input, part))
        runner->command.refusal = "there is no memory for its body";
}

static void end(void *context)
{
    struct runner *runner = context;
    if (runner->state != RUNNER_RECEIVING)
        return;
    runner->state = RUNNER_WAITING;
    if (runner->command.refusal) {
        refuse(runner, runner->command.refusal);
    } else if (was_handled(runner)) {
        tell(&runner->command, "has come again, and does not run twice", "");
        runner->state = RUNNER_FINISHED;
        runner->command.succeeded = true;
    }
}

struct delivery_sink runner_sink(struct runner *runner)
{
    return (struct delivery_sink){begin, add, end, runner};
}

static void fail_attempt(struct runner *runner, const char *how)
{
    struct command *command = &runner->command;
    const struct handler *handler = admission_find_handler(runner->config, span_of(command->type));
    bool is_last = !handler || command->attempts > handler->retries;
    char detail[sizeof command->output + 320];
    snprintf(detail, sizeof detail, "%d, %s: %s%s%.*s", command->attempts,
             is_last ? "its last" : "and will be tried again", how,
             command->output_size ? ": " : "", (int)command->output_size, command->output);
    tell(command, "has failed on attempt ", detail);
    if (is_last) {
        finish(runner, COUNT_COMMANDS_FAILED);
        return;
    }
    int64_t pause_ms = handler->retry_delay_ms;
    for (int attempt = 1; attempt < command->attempts && pause_ms < 365 * DAY_MS; attempt++)
        pause_ms *= 2;
    command->due_ms = clock_uptime_ms() + pause_ms;
    runner->state = RUNNER_WAITING;
}

static pid_t spawn(struct runner *runner, const struct handler *handler)
{
    const struct command *command = &runner->command;
    const char *path = getenv("PATH");
    struct buffer text = {0};
    buffer_printf(&text, "PATH=%s%cTARRY_ID=%s%cTARRY_KEY=%s%cTARRY_TYPE=%s%cTARRY_ATTEMPT=%d%c",
                  path ? path : "/usr/local/bin:/usr/bin:/bin", 0, command->id, 0, command->key, 0,
                  handler->name, 0, command->attempts, 0);
    char *environment[6] = {0};
    for (size_t i = 0, at = 0; at < text.size && i + 1 < COUNT_OF(environment); i++) {
        environment[i] = text.data + at;
        at += strlen(environment[i]) + 1;
    }
    pid_t process = text.failed
                        ? -1
                        : process_start(handler->exec, environment, runner->input, &runner->output);
    buffer_free(&text);
    return process;
}

static void start_attempt(struct runner *runner)
{
    struct command *command = &runner->command;
    struct instant now = timekeeper_now(runner->timekeeper);
    if (runner->is_stopping || now.uptime_ms < command->due_ms || runner_awaits_clock(runner))
        return;
    /* Looked up each time, since a reload may have come between. */
    const struct handler *handler = admission_find_handler(runner->config, span_of(command->type));
    if (!handler || (command->deadline_ms >= 0 && now.wall_ms > command->deadline_ms)) {
        refuse(runner, handler ? "its deadline has passed" : "its section is gone");
        return;
    }
    command->attempts++;
    command->output_size = 0;
    command->timed_out = false;
    command->due_ms = now.uptime_ms + handler->timeout_ms;
    command->process = spawn(runner, handler);
    if (command->process >= 0) {
        runner->state = RUNNER_RUNNING;
        return;
    }
    struct error error;
    error_set_errno(&error, EX_OSERR, "cannot start %.200s", handler->exec[0]);
    fail_attempt(runner, error.text);
}

static void read_output(struct runner *runner)
{
    struct command *command = &runner->command;
    struct buffer chunk = {0};
    for (int reads = 0; runner->output >= 0 && reads < OUTPUT_READS_IN_A_TURN; reads++) {
        buffer_clear(&chunk);
        ssize_t got = file_read_some(runner->output, 4096, &chunk);
        if (got <= 0) {
            if (got == 0 || errno != EAGAIN)
                file_close(&runner->output);
            break;
        }
        struct span kept =
            span_at_most(buffer_span(&chunk), sizeof command->output - command->output_size);
        memcpy(command->output + command->output_size, kept.data, kept.size);
        command->output_size += kept.size;
    }
    buffer_free(&chunk);
}

static void end_attempt(struct runner *runner, int status)
{
    struct command *command = &runner->command;
    file_close(&runner->output);
    if (command->timed_out || runner->is_stopping)
        process_signal_group(command->process, SIGKILL);
    if (command->output_size && command->output[command->output_size - 1] == '\n')
        command->output_size--;

    if (status == 0 && !command->timed_out) {
        tell(command, "is done", "");
        finish(runner, COUNT_COMMANDS_DONE);
    } else if (runner->is_stopping) {
        tell(command, "is interrupted, and stays with the broker", "");
        runner->state = RUNNER_WAITING;
    } else {
        char how[24];
        snprintf(how, sizeof how, "exit status %d", status);
        fail_attempt(runner, command->timed_out ? "it timed out" : how);
    }
}

static void supervise(struct runner *runner)
{
    struct command *command = &runner->command;
    int status;
    bool ended = process_has_ended(command->process, &status);
    read_output(runner);
    if (ended) {
        end_attempt(runner, status);
    } else if (clock_uptime_ms() >= command->due_ms) {
        process_signal_group(command->process, command->timed_out ? SIGKILL : SIGTERM);
        command->timed_out = true;
        command->due_ms = clock_uptime_ms() + KILL_AFTER_MS;
    }
}

bool runner_step(struct runner *runner, bool *succeeded)
{
    if (runner->state == RUNNER_WAITING)
        start_attempt(runner);
    if (runner->state == RUNNER_RUNNING)
        supervise(runner);
    if (runner->state != RUNNER_FINISHED)
        return false;
    file_close(&runner->input);
    runner->state = RUNNER_IDLE;
    *succeeded = runner->command.succeeded;
    return true;
}

void runner_watch(const struct runner *runner, struct poller *poller)
{
    poller_watch(poller, runner->output, POLLIN);
    bool may_start =
        runner->state == RUNNER_WAITING && !runner->is_stopping && !runner_awaits_clock(runner);
    if (may_start || runner->state >= RUNNER_RUNNING)
        poller_wake_by(poller, runner->command.due_ms);
}
