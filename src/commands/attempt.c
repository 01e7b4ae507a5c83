#include "commands/attempt.h"

#include "commands/command_policy.h"
#include "config/handlers.h"
#include "platform/process.h"
#include "runtime/report.h"

#include <stdio.h>

static bool end(struct inbox *inbox, struct command *command, enum outcome outcome,
                const char *reason)
{
    command->reason = span_of(reason);
    return inbox_end(inbox, command, outcome) && inbox_commit(inbox);
}

/* Whether it should have been over before the one with that serial starts. */
static bool is_overtaken(const struct inbox *inbox, const struct index_entry *entry,
                         uint64_t serial)
{
    bool awaits_clock =
        entry->timing == TIMED_BY_UPTIME_WITH_DEADLINE && !inbox->journal.timekeeper->trusted;
    return entry->stage == STAGE_WAITING && entry->serial != serial &&
           (entry->attempts || (awaits_clock && entry->serial < serial));
}

/* Ends those of the command's group that it overtakes, and loads the command again. */
static bool supersede(struct inbox *inbox, unsigned group, struct command *command)
{
    const struct inbox_index *index = &inbox->journal.index;
    uint64_t serial = command->serial;
    bool is_loaded = true;
    for (size_t i = 0; group && i < index->count; i++) {
        const struct index_entry *entry = &index->entries[i];
        if (entry->group != group || !is_overtaken(inbox, entry, serial))
            continue;
        is_loaded = false;
        if (!inbox_load(inbox, entry->serial, command))
            return false;
        command->body.size = 0;
        if (!inbox_end(inbox, command, OUTCOME_SUPERSEDED))
            return false;
        i = index_place(index, command->serial);
    }
    /* Durable first, so that no power cut lets "open" be retried after "close" has started. */
    return is_loaded || (inbox_commit(inbox) && inbox_load(inbox, serial, command));
}

bool attempt_begin(struct inbox *inbox, struct command *command, bool is_claimed,
                   const struct handler **handler)
{
    const struct config *config = inbox->journal.config;
    /* Looked up each time, since a reload may have come between. */
    const struct handler *found = handlers_find(&config->commands, command->type);
    const char *bar = command_policy_sender_refusal(config, command->type, command->sender);
    struct command ending = *command;
    ending.body.size = 0;
    *handler = NULL;
    if (command->is_shared && !is_claimed)
        return end(inbox, &ending, OUTCOME_RETURNED, NULL);
    if (bar)
        return end(inbox, &ending, OUTCOME_REFUSED, bar);
    if (command->deadline_ms &&
        timekeeper_now(inbox->journal.timekeeper).wall_ms > command->deadline_ms)
        return end(inbox, &ending, OUTCOME_EXPIRED, NULL);
    if (command->attempts >= handler_most_attempts(found))
        return end(inbox, &ending, OUTCOME_INTERRUPTED, "it has no attempts left");
    if (found->detach && !process_may_start(found->exec[0]))
        return end(inbox, &ending, OUTCOME_FAILED, "its program is missing, or may not be run");

    if (!supersede(inbox, found->group_number, command))
        return false;
    *handler = found;
    command->attempts++;
    command->stage = STAGE_RUNNING;
    if (!found->detach)
        return inbox_note(inbox, command) && inbox_commit(inbox);
    ending = *command;
    ending.body.size = 0;
    return end(inbox, &ending, OUTCOME_STARTED, NULL);
}

static void log_failure(const struct command *command, const char *reason, const struct job *job)
{
    struct span output = job ? job_excerpt(job) : (struct span){0};
    report("command %.*s (%.*s): attempt %u: %s%s%.*s", SPAN_ARGS(command->id),
           SPAN_ARGS(command->type), command->attempts, reason, output.size ? ": " : "",
           SPAN_ARGS(output));
}

bool attempt_conclude(struct inbox *inbox, struct command *command, bool is_claimed,
                      const struct job *job)
{
    const struct handler *handler = handlers_find(&inbox->journal.config->commands, command->type);
    command->body = job ? (struct span){job->output, job->output_size} : (struct span){0};
    command->exit = job ? job->exit : COMMAND_NO_EXIT;
    if (job && job->exit == 0 && !job->timed_out)
        return end(inbox, command, OUTCOME_DONE, NULL);

    bool is_interrupted = !job || job->is_stopped;
    char status[24];
    snprintf(status, sizeof status, "exit status %d", command->exit);
    const char *reason = is_interrupted   ? "the agent ended while it ran"
                         : job->timed_out ? "it timed out"
                                          : status;
    log_failure(command, reason, job);
    if (command->is_shared && !is_claimed)
        return end(inbox, command, OUTCOME_RETURNED, NULL);
    if (!handler || command->attempts >= handler_most_attempts(handler))
        return end(inbox, command, is_interrupted ? OUTCOME_INTERRUPTED : OUTCOME_FAILED, reason);
    if (command->stage == STAGE_RUNNING_CANCELLED)
        return end(inbox, command, OUTCOME_CANCELLED, reason);
    command->stage = STAGE_WAITING;
    command->since = timekeeper_now(inbox->journal.timekeeper);
    /* The reading of the clock was cut to the millisecond. */
    command->pause_ms = handler_pause_ms(handler, command->attempts) + 1;
    return inbox_note(inbox, command) && inbox_commit(inbox);
}
