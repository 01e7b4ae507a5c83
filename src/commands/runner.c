#include "commands/runner.h"

#include "base/units.h"
#include "commands/attempt.h"
#include "platform/clock.h"
#include "platform/process.h"
#include "runtime/report.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

_Static_assert((int)JOB_NO_EXIT == (int)COMMAND_NO_EXIT, "a job's exit is its command's");

void runner_open(struct runner *runner, struct inbox *inbox, struct command_receiver *receiver,
                 struct results *results)
{
    /* Jobs that are never used stay untouched, and so take no RAM. */
    memset(runner, 0, offsetof(struct runner, jobs));
    runner->inbox = inbox;
    runner->receiver = receiver;
    runner->results = results;
}

void runner_stop(struct runner *runner)
{
    runner->is_stopping = true;
    for (size_t i = 0; i < runner->job_count; i++)
        job_stop(&runner->jobs[i]);
}

void runner_close(struct runner *runner)
{
    while (runner->job_count)
        job_close(&runner->jobs[--runner->job_count]);
}

static bool is_running(const struct index_entry *entry)
{
    return entry && (entry->stage == STAGE_RUNNING || entry->stage == STAGE_RUNNING_CANCELLED);
}

static bool conclude(struct runner *runner, uint64_t serial, const struct job *job)
{
    struct command command;
    /* A commit that was reported as failed may have ended it, or damage have taken it. */
    if (inbox_works(runner->inbox) &&
        !is_running(index_find(&runner->inbox->journal.index, serial)))
        return true;
    return inbox_load(runner->inbox, serial, &command) &&
           attempt_conclude(runner->inbox, &command,
                            command_receiver_has_claim(runner->receiver, serial), job);
}

void runner_take_exit(struct runner *runner, pid_t process, int status)
{
    for (size_t i = 0; i < runner->job_count; i++)
        job_take_exit(&runner->jobs[i], process, status);
}

static bool conclude_jobs(struct runner *runner)
{
    for (size_t i = runner->job_count; i-- > 0;) {
        struct job *job = &runner->jobs[i];
        if (job->process)
            continue;
        if (job->is_stopped && job->exit != 0)
            command_receiver_drop_claim(runner->receiver, job->serial);
        if (!conclude(runner, job->serial, job))
            return false;
        *job = runner->jobs[--runner->job_count];
        runner->forecast.version = 0;
    }
    return true;
}

static bool has_job(const struct runner *runner, uint64_t serial)
{
    for (size_t i = 0; i < runner->job_count; i++)
        if (runner->jobs[i].serial == serial)
            return true;
    return false;
}

/* Those that were running when an earlier agent ended. */
static bool conclude_orphans(struct runner *runner)
{
    const struct inbox_index *index = &runner->inbox->journal.index;
    for (size_t i = 0; runner->forecast.version != index->version && i < index->count; i++) {
        uint64_t serial = index->entries[i].serial;
        if (!is_running(&index->entries[i]) || has_job(runner, serial))
            continue;
        if (!conclude(runner, serial, NULL))
            return false;
        i = index_place(index, serial);
    }
    return true;
}

/* One bit for each group that has a handler running. */
static uint32_t busy_groups(const struct runner *runner)
{
    uint32_t groups = 0;
    for (size_t i = 0; i < runner->job_count; i++) {
        const struct index_entry *entry =
            index_find(&runner->inbox->journal.index, runner->jobs[i].serial);
        groups |= entry && entry->group ? 1U << entry->group : 0;
    }
    return groups;
}

static bool forecast_stands(const struct runner *runner)
{
    const struct forecast *forecast = &runner->forecast;
    const struct gate *gate = &runner->receiver->gate;
    return forecast->version == runner->inbox->journal.index.version &&
           forecast->gate.first_serial == gate->first_serial &&
           forecast->gate.overdue_ms == gate->overdue_ms;
}

/* Returns the serial of the command to start now, or 0. */
static uint64_t choose(struct runner *runner)
{
    const struct journal *journal = &runner->inbox->journal;
    struct forecast *forecast = &runner->forecast;
    struct instant now = timekeeper_now(journal->timekeeper);
    if (forecast_stands(runner) && now.uptime_ms < forecast->uptime_ms &&
        now.wall_ms < forecast->wall_ms)
        return 0;

    *forecast =
        (struct forecast){journal->index.version, runner->receiver->gate, INT64_MAX, INT64_MAX};
    bool has_place =
        !runner->is_stopping && runner->job_count < (size_t)journal->config->commands.concurrency;
    uint32_t groups = busy_groups(runner);
    uint64_t chosen = 0;
    int64_t least_remaining_ms = 1;
    for (size_t i = 0; has_place && i < journal->index.count; i++) {
        const struct index_entry *entry = &journal->index.entries[i];
        if (entry->stage != STAGE_WAITING || gate_stops(&forecast->gate, entry) ||
            groups >> entry->group & 1 || (entry->timing != TIMED_BY_UPTIME && !now.wall_ms))
            continue;
        bool is_held = entry->timing == TIMED_BY_WALL;
        int64_t due_ms = (int64_t)entry->due;
        int64_t *soonest_ms = is_held ? &forecast->wall_ms : &forecast->uptime_ms;
        int64_t remaining_ms = due_ms - (is_held ? now.wall_ms : now.uptime_ms);
        if (due_ms < *soonest_ms)
            *soonest_ms = due_ms;
        if (remaining_ms < least_remaining_ms) {
            least_remaining_ms = remaining_ms;
            chosen = entry->serial;
        }
    }
    return chosen;
}

static void detach(struct runner *runner, const struct program *program, struct span id)
{
    /* The body is no longer on flash, and moving the result loads other records. */
    struct buffer record = runner->inbox->record;
    runner->inbox->record = (struct buffer){0};
    results_step(runner->results);
    if (process_start(program, NULL, NULL) < 0)
        report("command %.*s: cannot start a process: %s", SPAN_ARGS(id), strerror(errno));
    buffer_free(&record);
}

static void launch(struct runner *runner, const struct handler *handler,
                   const struct command *command)
{
    char environment[3 * MESSAGE_MAX_NAME_BYTES + 64];
    int size = snprintf(environment, sizeof environment,
                        "TARRY_ID=%.*s%cTARRY_KEY=%.*s%cTARRY_TYPE=%s%cTARRY_ATTEMPT=%u",
                        SPAN_ARGS(command->id), 0, SPAN_ARGS(command->key), 0, handler->name, 0,
                        command->attempts);
    const struct program program = {
        .arguments = handler->exec,
        .environment =
            span_at_most((struct span){environment, sizeof environment}, (size_t)size + 1),
        .input = command->body,
    };
    if (handler->detach) {
        detach(runner, &program, command->id);
    } else {
        struct job *job = &runner->jobs[runner->job_count++];
        job_start(job, &program, handler->timeout_ms, NULL);
        job->serial = command->serial;
    }
}

/* One in each turn, so that intake and the link get theirs. */
static bool start_next(struct runner *runner)
{
    uint64_t serial = choose(runner);
    struct command command;
    const struct handler *handler;
    if (!serial)
        return true;
    if (!inbox_load(runner->inbox, serial, &command) ||
        !attempt_begin(runner->inbox, &command,
                       command_receiver_has_claim(runner->receiver, serial), &handler))
        return false;
    if (handler)
        launch(runner, handler, &command);
    return true;
}

void runner_step(struct runner *runner)
{
    for (size_t i = 0; i < runner->job_count; i++)
        job_supervise(&runner->jobs[i]);
    if (!inbox_works(runner->inbox) || clock_uptime_ms() < runner->pause.due_ms)
        return;
    if (conclude_jobs(runner) && conclude_orphans(runner) && start_next(runner))
        runner->pause = (struct backoff){0};
    else if (inbox_works(runner->inbox))
        backoff_pause(&runner->pause, clock_uptime_ms(), 16 * SECOND_MS);
}

int64_t runner_watch(const struct runner *runner, struct poller *poller)
{
    const struct forecast *forecast = &runner->forecast;
    for (size_t i = 0; i < runner->job_count; i++)
        job_watch(&runner->jobs[i], poller);
    if (!inbox_works(runner->inbox))
        return INT64_MAX;
    if (runner->pause.due_ms || !forecast_stands(runner)) {
        poller_wake_by(poller, runner->pause.due_ms);
        return INT64_MAX;
    }
    poller_wake_by(poller, forecast->uptime_ms);
    return forecast->wall_ms;
}
