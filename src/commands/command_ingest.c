#include "commands/command_ingest.h"

#include "commands/command_policy.h"
#include "config/handlers.h"
#include "runtime/report.h"

static enum ingest_result taken_if(bool is_stored)
{
    return is_stored ? INGEST_TAKEN : INGEST_LEFT;
}

static enum ingest_result end_at_once(struct inbox *inbox, struct command *command,
                                      enum outcome outcome)
{
    struct command ended = *command;
    ended.body.size = 0;
    ended.owes_receipt = false;
    return taken_if(inbox_end(inbox, &ended, outcome));
}

enum ingest_result ingest_refusal(struct inbox *inbox, struct command *command)
{
    return end_at_once(inbox, command, OUTCOME_REFUSED);
}

/* Loads the command that has the id, if the inbox knows it. */
static bool recall(struct inbox *inbox, struct span id, struct command *known)
{
    for (known->serial = UINT64_MAX; inbox_load_earlier(inbox, id, known);)
        if (known->stage != STAGE_NOTICE && !command_is_only_an_answer(known))
            return true;
    return false;
}

static bool was_cancelled(struct inbox *inbox, const struct command *command)
{
    for (struct command notice = {.serial = UINT64_MAX};
         inbox_load_earlier(inbox, command->id, &notice);)
        if (notice.stage == STAGE_NOTICE &&
            !command_policy_sender_refusal(inbox->journal.config, command->type, notice.sender))
            return true;
    return false;
}

enum ingest_result ingest_command(struct inbox *inbox, struct command *command, bool may_wait)
{
    struct command known;
    if (recall(inbox, command->id, &known)) {
        if (!span_equals(known.type, command->type)) {
            command->reason = span_of("a command of another type has its id");
            return ingest_refusal(inbox, command);
        }
        if (known.outcome != OUTCOME_RETURNED) {
            report("command %.*s has come again, and does not run twice", SPAN_ARGS(command->id));
            command->serial = known.stage < STAGE_ENDED ? known.serial : 0;
            return INGEST_TAKEN;
        }
        /* So that one that reboots the board cannot loop. */
        command->attempts = known.attempts;
    }
    if (was_cancelled(inbox, command))
        return end_at_once(inbox, command, OUTCOME_CANCELLED);
    return taken_if(may_wait && inbox_has_room(inbox, journal_size_of(&inbox->journal, command)) &&
                    inbox_put(inbox, command));
}

static enum ingest_result remember(struct inbox *inbox, struct command *notice)
{
    notice->stage = STAGE_NOTICE;
    notice->owes_receipt = true;
    return taken_if(inbox_put(inbox, notice));
}

enum ingest_result ingest_cancel(struct inbox *inbox, struct command *notice, bool is_redelivered,
                                 bool may_forget)
{
    struct command known;
    if (!recall(inbox, notice->id, &known))
        return may_forget || inbox_can_remember(inbox, notice) ? remember(inbox, notice)
                                                               : INGEST_POSTPONED;
    notice->type = known.type;
    const struct handler *handler = handlers_find(&inbox->journal.config->commands, known.type);
    if (handler && !handler_allows(handler, notice->sender)) {
        notice->reason = span_of("the cancel's user_id is not in allow");
        return ingest_refusal(inbox, notice);
    }
    if (known.stage == STAGE_WAITING) {
        known.body.size = 0;
        return taken_if(inbox_end(inbox, &known, OUTCOME_CANCELLED));
    }
    if (known.outcome == OUTCOME_CANCELLED && is_redelivered)
        return INGEST_TAKEN;
    if (known.stage == STAGE_RUNNING) {
        known.stage = STAGE_RUNNING_CANCELLED;
        if (!inbox_note(inbox, &known))
            return INGEST_LEFT;
    }
    return end_at_once(inbox, notice, OUTCOME_TOO_LATE);
}
