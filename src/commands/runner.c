#include "commands/runner.h"

#include "base/units.h"
#include "commands/attempt.h"
#include "config/handlers.h"
#include "platform/clock.h"

#include <string.h>

void runner_open(struct runner *runner, struct command_context context,
                 struct command_receiver *receiver, struct results *results)
{
    /* Places that are never used stay untouched, and so take no RAM. */
    memset(runner, 0, offsetof(struct runner, running));
    runner->context = context;
    runner->receiver = receiver;
    runner->results = results;
}

void runner_stop(struct runner *runner)
{
    runner->is_stopping = true;
    for (size_t i = 0; i < runner->running_count; i++)
        job_stop(&runner->running[i].job);
}

void runner_close(struct runner *runner)
{
    for (size_t i = 0; i < runner->running_count; i++)
        job_close(&runner->running[i].job);
    runner->running_count = 0;
}

bool runner_is_busy(const struct runner *runner)
{
    return runner->running_count > 0;
}

/* A commit that was reported as failed may have ended it, or damage may have taken it. */
static bool has_ended(const struct runner *runner, uint64_t serial)
{
    struct inbox *inbox = runner->context.inbox;
    struct inbox_entry entry;
    bool is_running = inbox_find(inbox, serial, &entry) && stage_is_running(entry.stage);
    return inbox_works(inbox) && !is_running;
}

static bool start_built_in(struct runner *runner, const struct handler *handler,
                           struct command *command)
{
    const struct built_in_callbacks *built_in = runner->context.built_in;
    /* The commit may have read other records over the command's own. */
    if (!attempt_begin(&runner->context, command, handler) ||
        !inbox_load(runner->context.inbox, command->serial, command))
        return false;
    runner->built_in_serial = command->serial;
    built_in->start(built_in->owner, command);
    return true;
}

static const struct built_in_result *built_in_result(const struct runner *runner)
{
    const struct built_in_callbacks *built_in = runner->context.built_in;
    return TARRY_WITH_PUSH && runner->built_in_serial ? built_in->result(built_in->owner) : NULL;
}

static bool conclude_built_in(struct runner *runner)
{
    const struct built_in_result *result = built_in_result(runner);
    if (!result)
        return true;
    struct command command;
    if (!has_ended(runner, runner->built_in_serial) &&
        (!inbox_load(runner->context.inbox, runner->built_in_serial, &command) ||
         !attempt_conclude_built_in(&runner->context, &command, result)))
        return false;
    runner->built_in_serial = 0;
    runner->next_start.inbox_version = 0;
    return true;
}

static bool conclude(struct runner *runner, uint64_t serial, const struct job *job)
{
    if (has_ended(runner, serial))
        return true;
    struct command command;
    if (!inbox_load(runner->context.inbox, serial, &command))
        return false;
    /* Only its owner knows what has become of a built-in command. */
    const struct handler *handler = handlers_find(runner->context.settings, command.type);
    if (TARRY_WITH_PUSH && !job && handler && handler->is_built_in && !runner->built_in_serial &&
        command.attempts < handler_most_attempts(handler))
        return start_built_in(runner, handler, &command);
    return attempt_conclude(&runner->context, &command,
                            command_receiver_owes_ack(runner->receiver, serial), job);
}

void runner_take_exit(struct runner *runner, pid_t process, int status)
{
    for (size_t i = 0; i < runner->running_count; i++)
        job_take_exit(&runner->running[i].job, process, status);
}

static bool conclude_jobs(struct runner *runner)
{
    for (size_t i = runner->running_count; i-- > 0;) {
        struct running_command *running = &runner->running[i];
        if (running->job.state != JOB_OVER)
            continue;
        if (running->job.is_stopped && running->job.exit != 0)
            command_receiver_give_up(runner->receiver, running->serial);
        if (!conclude(runner, running->serial, &running->job))
            return false;
        runner->running_count--;
        *running = runner->running[runner->running_count];
        runner->next_start.inbox_version = 0;
    }
    return true;
}

static bool has_job(const struct runner *runner, uint64_t serial)
{
    for (size_t i = 0; i < runner->running_count; i++)
        if (runner->running[i].serial == serial)
            return true;
    return runner->built_in_serial == serial;
}

/* Concludes the commands that were running when an earlier agent ended. */
static bool conclude_orphans(struct runner *runner)
{
    struct inbox *inbox = runner->context.inbox;
    if (runner->next_start.inbox_version == inbox_version(inbox))
        return true;
    struct inbox_walk walk = {.sets = SET_BIT(SET_RUNNING)};
    struct inbox_entry entry;
    while (inbox_next(inbox, &walk, &entry)) {
        if (has_job(runner, entry.serial))
            continue;
        if (!conclude(runner, entry.serial, NULL))
            return false;
    }
    return true;
}

static uint32_t group_bit_of(const struct runner *runner, uint64_t serial)
{
    struct inbox_entry entry;
    return inbox_find(runner->context.inbox, serial, &entry) && entry.group ? 1U << entry.group : 0;
}

/* Returns a bit for each group that has a command running. */
static uint32_t busy_groups(const struct runner *runner)
{
    uint32_t groups = runner->built_in_serial ? group_bit_of(runner, runner->built_in_serial) : 0;
    for (size_t i = 0; i < runner->running_count; i++)
        groups |= group_bit_of(runner, runner->running[i].serial);
    return groups;
}

static bool has_unused_lock(const struct runner *runner)
{
    return TARRY_WITH_LOCKS && lock_waiters_has_granted(&runner->waiters, runner->context.locks);
}

static bool knows_next_start(const struct runner *runner)
{
    if (has_unused_lock(runner))
        return false;
    const struct next_start *next = &runner->next_start;
    struct barrier_limits limits = command_receiver_limits(runner->receiver);
    return next->inbox_version == inbox_version(runner->context.inbox) &&
           next->limits.first_serial == limits.first_serial &&
           next->limits.overdue_ms == limits.overdue_ms;
}

/* Finds the command of that timing that is the next to start. */
static bool find_next(const struct runner *runner, enum timing timing, uint32_t skipped_groups,
                      struct inbox_entry *entry)
{
    const struct barrier_limits *limits = &runner->next_start.limits;
    const struct inbox_search search = {
        .set = (enum inbox_set)timing,
        .skipped_groups = skipped_groups,
        .below_serial = limits->first_serial,
        .least_due_ms = timing == TIMED_BY_WALL ? limits->overdue_ms : 0,
    };
    if (timing != TIMED_BY_UPTIME && !runner->context.timekeeper->trusted)
        return false;
    return inbox_first_due(runner->context.inbox, &search, entry);
}

/* Returns the serial of the command to start now, or 0. */
static uint64_t choose(struct runner *runner)
{
    const struct command_context *context = &runner->context;
    struct next_start *next = &runner->next_start;
    struct instant now = timekeeper_now(context->timekeeper);
    if (knows_next_start(runner) && now.uptime_ms < next->uptime_ms && now.wall_ms < next->wall_ms)
        return 0;
    *next = (struct next_start){
        .inbox_version = inbox_version(context->inbox),
        .limits = command_receiver_limits(runner->receiver),
        .uptime_ms = INT64_MAX,
        .wall_ms = INT64_MAX,
    };
    uint32_t skipped_groups = busy_groups(runner);
    size_t taken_count = runner->running_count;
    if (TARRY_WITH_LOCKS) {
        lock_waiters_drop_ended(&runner->waiters, context);
        taken_count += lock_waiters_count_blocked(&runner->waiters, context, &skipped_groups);
    }
    if (runner->is_stopping || taken_count >= (size_t)context->settings->concurrency)
        return 0;
    if (now.uptime_ms < launcher_ready_ms(&runner->launcher)) {
        next->uptime_ms = launcher_ready_ms(&runner->launcher);
        return 0;
    }

    uint64_t chosen = 0;
    int64_t least_remaining_ms = 1;
    for (enum timing timing = TIMED_BY_UPTIME; timing <= TIMED_BY_WALL; timing++) {
        struct inbox_entry entry;
        if (!find_next(runner, timing, skipped_groups, &entry))
            continue;
        bool is_held = entry.timing == TIMED_BY_WALL;
        int64_t *soonest_ms = is_held ? &next->wall_ms : &next->uptime_ms;
        int64_t remaining_ms = entry.due_ms - (is_held ? now.wall_ms : now.uptime_ms);
        if (entry.due_ms < *soonest_ms)
            *soonest_ms = entry.due_ms;
        if (remaining_ms < least_remaining_ms ||
            (remaining_ms == least_remaining_ms && entry.serial < chosen)) {
            least_remaining_ms = remaining_ms;
            chosen = entry.serial;
        }
    }
    return chosen;
}

/* Fails only if the inbox does. If no process can be made, the command just goes on waiting. If it
 * starts, it takes the claim. */
static bool start(struct runner *runner, const struct handler *handler, struct command *command,
                  struct lock_claim *claim)
{
    struct process process;
    if (!launcher_prepare(&runner->launcher, handler, command, &process)) {
        runner->next_start.inbox_version = 0;
        return true;
    }
    if (!attempt_begin(&runner->context, command, handler)) {
        process_abandon(&process);
        return false;
    }
    if (handler->detach) {
        /* Its result goes first, since it may be about to reboot the board. */
        results_step(runner->results);
        process_release(&process);
    } else {
        struct running_command *running = &runner->running[runner->running_count++];
        running->serial = command->serial;
        running->claim = *claim;
        *claim = (struct lock_claim){0};
        job_start(&running->job, &process, handler->timeout_ms);
    }
    return true;
}

static bool start_with_lock(struct runner *runner, const struct handler *handler,
                            struct command *command)
{
    struct locks *locks = runner->context.locks;
    struct lock_claim claim = {0};
    if (TARRY_WITH_LOCKS &&
        !lock_waiters_acquire(&runner->waiters, locks, command->serial, handler->lock, &claim)) {
        runner->next_start.inbox_version = 0;
        return true;
    }
    bool inbox_has_worked = start(runner, handler, command, &claim);
    locks_release(locks, &claim);
    return inbox_has_worked;
}

static void pass_locks_on(struct runner *runner)
{
    if (!has_unused_lock(runner))
        return;
    lock_waiters_drop_granted(&runner->waiters, runner->context.locks);
    runner->next_start.inbox_version = 0;
}

/* It starts one in each turn, so that the socket and the uplink get their turns too. */
static bool start_next(struct runner *runner)
{
    uint64_t serial = choose(runner);
    struct command command;
    const struct handler *handler;
    if (!serial) {
        pass_locks_on(runner);
        return true;
    }
    if (!inbox_load(runner->context.inbox, serial, &command))
        return false;
    if (!attempt_admit(&runner->context, &command,
                       command_receiver_owes_ack(runner->receiver, serial), &handler))
        return false;
    if (TARRY_WITH_PUSH && handler && handler->is_built_in)
        return start_built_in(runner, handler, &command);
    return !handler || start_with_lock(runner, handler, &command);
}

static bool conclude_and_start(struct runner *runner)
{
    if (!conclude_jobs(runner) || !conclude_built_in(runner) || !conclude_orphans(runner))
        return false;
    return start_next(runner);
}

void runner_step(struct runner *runner)
{
    for (size_t i = 0; i < runner->running_count; i++) {
        struct running_command *running = &runner->running[i];
        job_supervise(&running->job);
        if (running->job.state == JOB_OVER)
            locks_release(runner->context.locks, &running->claim);
    }
    if (!inbox_works(runner->context.inbox) || clock_uptime_ms() < runner->pause.due_ms) {
        pass_locks_on(runner);
        return;
    }
    if (conclude_and_start(runner))
        backoff_reset(&runner->pause);
    else if (inbox_works(runner->context.inbox))
        backoff_pause(&runner->pause, clock_uptime_ms(), 16 * SECOND_MS);
}

void runner_watch(const struct runner *runner, struct poller *poller)
{
    for (size_t i = 0; i < runner->running_count; i++)
        job_watch(&runner->running[i].job, poller);
    if (has_unused_lock(runner))
        poller_wake_by(poller, 0);
    if (!inbox_works(runner->context.inbox))
        return;
    if (runner->pause.due_ms || !knows_next_start(runner) || built_in_result(runner)) {
        poller_wake_by(poller, runner->pause.due_ms);
        return;
    }
    poller_wake_by(poller, runner->next_start.uptime_ms);
    poller_wake_by_wall(poller, runner->next_start.wall_ms);
}
