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

enum ingest_result ingest_refusal(const struct command_context *context, struct command *command)
{
    struct inbox *inbox = context->inbox;
    return end_at_once(inbox, command, OUTCOME_REFUSED);
}

/* Loads the command that has the id, if the inbox knows it. */
static bool load_known(struct inbox *inbox, struct span id, struct command *known)
{
    for (known->serial = UINT64_MAX; inbox_load_earlier(inbox, id, known);)
        if (known->stage != STAGE_NOTICE && !command_is_only_an_answer(known))
            return true;
    return false;
}

static bool was_cancelled(const struct command_context *context, const struct command *command)
{
    struct inbox *inbox = context->inbox;
    for (struct command notice = {.serial = UINT64_MAX};
         inbox_load_earlier(inbox, command->id, &notice);)
        if (notice.stage == STAGE_NOTICE &&
            !command_policy_sender_refusal(context->settings, command->type, notice.sender))
            return true;
    return false;
}

enum ingest_result ingest_command(const struct command_context *context, struct command *command,
                                  bool may_store)
{
    struct inbox *inbox = context->inbox;
    struct command known;
    if (load_known(inbox, command->id, &known)) {
        if (!span_equals(known.type, command->type)) {
            command->reason = span_of("a command of another type has its id");
            return ingest_refusal(context, command);
        }
        if (known.outcome != OUTCOME_RETURNED) {
            report("command %.*s has come again, and does not run twice", SPAN_ARGS(command->id));
            command->serial = stage_is_over(known.stage) ? 0 : known.serial;
            return INGEST_TAKEN;
        }
        /* Its attempts still count, so that a command that reboots the board cannot loop. */
        command->attempts = known.attempts;
    }
    if (was_cancelled(context, command))
        return end_at_once(inbox, command, OUTCOME_CANCELLED);
    if (!may_store || !inbox_has_room(inbox, inbox_size_of(inbox, command)))
        return INGEST_LEFT;
    return taken_if(inbox_put(inbox, command));
}

static enum ingest_result remember(struct inbox *inbox, struct command *notice)
{
    notice->stage = STAGE_NOTICE;
    notice->owes_receipt = true;
    return taken_if(inbox_put(inbox, notice));
}

enum ingest_result ingest_cancel(const struct command_context *context, struct command *notice,
                                 bool is_redelivered, bool may_forget)
{
    struct inbox *inbox = context->inbox;
    struct command known;
    if (!load_known(inbox, notice->id, &known))
        return may_forget || inbox_can_remember(inbox, notice) ? remember(inbox, notice)
                                                               : INGEST_POSTPONED;
    notice->type = known.type;
    const struct handler *handler = handlers_find(context->settings, known.type);
    if (handler && !handler_allows(handler, notice->sender)) {
        notice->reason = span_of("the cancel's user_id is not in allow");
        return ingest_refusal(context, notice);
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
