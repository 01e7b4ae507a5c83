#include "commands/attempt.h"

#include "commands/command_policy.h"
#include "config/handlers.h"
#include "platform/process.h"
#include "platform/random.h"
#include "runtime/report.h"

#include <stdio.h>

static bool end(struct inbox *inbox, struct command *command, enum outcome outcome,
                const char *reason)
{
    command->reason = span_of(reason);
    if (!inbox_end(inbox, command, outcome))
        return false;
    return inbox_commit(inbox);
}

static bool note(struct inbox *inbox, const struct command *command)
{
    if (!inbox_note(inbox, command))
        return false;
    return inbox_commit(inbox);
}

/* Whether it should have been over before the one with that serial starts. */
static bool is_overtaken(const struct inbox_entry *entry, uint64_t serial, bool has_clock)
{
    bool awaits_clock = entry->timing == TIMED_BY_UPTIME_WITH_DEADLINE && !has_clock;
    return entry->stage == STAGE_WAITING && entry->serial != serial &&
           (entry->attempts || (awaits_clock && entry->serial < serial));
}

/* Ends those of the command's group that it overtakes, and loads the command again. */
static bool supersede(const struct command_context *context, unsigned group,
                      struct command *command)
{
    struct inbox *inbox = context->inbox;
    uint64_t serial = command->serial;
    bool has_ended_any = false;
    struct inbox_walk walk = {.sets = SET_BIT(SET_RETRYING)};
    if (!context->timekeeper->trusted)
        walk.sets |= SET_BIT(SET_DUE_WITH_DEADLINE);
    struct inbox_entry entry;
    while (group && inbox_next(inbox, &walk, &entry)) {
        if (entry.group != group || !is_overtaken(&entry, serial, context->timekeeper->trusted))
            continue;
        struct command overtaken;
        if (!inbox_load(inbox, entry.serial, &overtaken))
            return false;
        overtaken.body.size = 0;
        if (!inbox_end(inbox, &overtaken, OUTCOME_SUPERSEDED))
            return false;
        has_ended_any = true;
    }
    if (!has_ended_any)
        return true;
    /* This is durable first, so that no power cut lets "open" be retried after "close" started. */
    if (!inbox_commit(inbox))
        return false;
    return inbox_load(inbox, serial, command);
}

bool attempt_admit(const struct command_context *context, struct command *command,
                   bool is_still_ours, const struct handler **handler)
{
    struct inbox *inbox = context->inbox;
    /* It is looked up each time, since a reload may have come between. */
    const struct handler *found = handlers_find(context->settings, command->type);
    /* A recurring command has no sender. The configuration itself asks for it. */
    const char *refusal =
        found && command->start_by_ms
            ? NULL
            : command_policy_sender_refusal(context->settings, command->type, command->sender);
    struct instant now = timekeeper_now(context->timekeeper);
    struct command ending = *command;
    ending.body.size = 0;
    *handler = NULL;
    if (command->is_shared && !is_still_ours)
        return end(inbox, &ending, OUTCOME_RETURNED, NULL);
    if (!found || refusal)
        return end(inbox, &ending, OUTCOME_REFUSED, refusal);
    if (command->deadline_ms && now.wall_ms > command->deadline_ms)
        return end(inbox, &ending, OUTCOME_EXPIRED, NULL);
    if (command->start_by_ms &&
        timekeeper_known_since_ms(context->timekeeper, now) > command->start_by_ms)
        return end(inbox, &ending, command->attempts ? OUTCOME_INTERRUPTED : OUTCOME_MISSED,
                   "the agent was down until after catch_up");
    if (command->attempts >= handler_most_attempts(found))
        return end(inbox, &ending, OUTCOME_INTERRUPTED, "it has no attempts left");
    if (found->detach && !process_may_start(found->exec[0]))
        return end(inbox, &ending, OUTCOME_FAILED, "its program is missing, or may not be run");
    *handler = found;
    return true;
}

bool attempt_begin(const struct command_context *context, struct command *command,
                   const struct handler *handler)
{
    struct inbox *inbox = context->inbox;
    if (!supersede(context, handler->group ? handler->group_number : 0, command))
        return false;
    command->attempts++;
    command->stage = STAGE_RUNNING;
    if (!handler->detach)
        return note(inbox, command);
    struct command ending = *command;
    ending.body.size = 0;
    return end(inbox, &ending, OUTCOME_STARTED, NULL);
}

static void log_failure(const struct command *command, const char *reason, const struct job *job)
{
    struct span output = job ? kept_output_excerpt(&job->output) : (struct span){0};
    report("command %.*s (%.*s): attempt %u: %s%s%.*s", SPAN_ARGS(command->id),
           SPAN_ARGS(command->type), command->attempts, reason, output.size ? ": " : "",
           SPAN_ARGS(output));
}

bool attempt_conclude_built_in(const struct command_context *context, struct command *command,
                               const struct built_in_result *result)
{
    command->body = result->output;
    return end(context->inbox, command, result->outcome, result->reason);
}

bool attempt_conclude(const struct command_context *context, struct command *command,
                      bool is_still_ours, const struct job *job)
{
    struct inbox *inbox = context->inbox;
    const struct handler *handler = handlers_find(context->settings, command->type);
    command->body = job ? kept_output_text(&job->output) : (struct span){0};
    command->exit = job ? job->exit : COMMAND_NO_EXIT;
    if (job && job->exit == 0 && !job->timed_out)
        return end(inbox, command, OUTCOME_DONE, NULL);

    bool is_interrupted = !job || job->is_stopped;
    char status[24];
    snprintf(status, sizeof status, "exit status %d", command->exit);
    const char *reason = status;
    if (is_interrupted)
        reason = "the agent ended while it ran";
    else if (job->timed_out)
        reason = "it timed out";
    log_failure(command, reason, job);
    if (command->is_shared && !is_still_ours)
        return end(inbox, command, OUTCOME_RETURNED, NULL);
    if (!handler || command->attempts >= handler_most_attempts(handler))
        return end(inbox, command, is_interrupted ? OUTCOME_INTERRUPTED : OUTCOME_FAILED, reason);
    if (command->stage == STAGE_RUNNING_CANCELLED)
        return end(inbox, command, OUTCOME_CANCELLED, reason);
    command->stage = STAGE_WAITING;
    command->since = timekeeper_now(context->timekeeper);
    uint16_t chance;
    random_fill(&chance, sizeof chance);
    /* The reading of the clock was cut to the millisecond. */
    command->pause_ms = handler_pause_ms(handler, command->attempts, chance) + 1;
    return note(inbox, command);
}
