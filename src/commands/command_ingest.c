#include "commands/command_ingest.h"

#include "commands/command_policy.h"
#include "config/handlers.h"
#include "runtime/report.h"

static enum ingest_result taken_if(bool is_stored)
{
    return is_stored ? INGEST_TAKEN : INGEST_FAILED;
}

static enum ingest_result store_if_room(struct inbox *inbox, struct command *command)
{
    if (inbox_put(inbox, command))
        return INGEST_TAKEN;
    return inbox_works(inbox) ? INGEST_LEFT : INGEST_FAILED;
}

static bool end_at_once(struct inbox *inbox, const struct command *command, enum outcome outcome)
{
    struct command ended = *command;
    ended.body.size = 0;
    ended.owes_receipt = false;
    return inbox_end(inbox, &ended, outcome);
}

enum ingest_result ingest_refusal(const struct command_context *context, struct command *command)
{
    return taken_if(end_at_once(context->inbox, command, OUTCOME_REFUSED));
}

/* Loads the command that has the id, if the inbox knows it. */
static bool load_known(struct inbox *inbox, struct span id, struct command *known)
{
    for (known->serial = UINT64_MAX; inbox_load_earlier(inbox, id, known);)
        if (known->stage != STAGE_NOTICE && !command_is_only_an_answer(known))
            return true;
    return false;
}

/* Returns the type of the recurring command whose runs have ids like this one, or NULL. Anyone can
 * tell those ids ahead, so they are kept for that type. */
static const char *recurring_type(const struct command_context *context, struct span id)
{
    return TARRY_WITH_RECURRING ? recurring_find_type(*context->schedules, id) : NULL;
}

/* Commands */

/* Whether the sender would otherwise wait for an answer that does not come. */
static bool needs_answer(const struct command *command, const struct command *known,
                         bool is_redelivered)
{
    if (is_redelivered && known->may_come_again)
        return false;
    if (stage_is_memory(known->stage) ||
        !span_equals(known->correlation_id, command->correlation_id))
        return true;
    return known->hold_ms && !known->owes_receipt;
}

/* The answer repeats the status, so that a program that knows nothing of duplicates can read it. */
static bool answer_duplicate(struct inbox *inbox, const struct command *command,
                             const struct command *known)
{
    bool is_over = stage_is_over(known->stage);
    struct command answer = {
        .stage = STAGE_ENDED,
        .is_duplicate = true,
        .outcome = is_over ? known->outcome : OUTCOME_HELD,
        .exit = is_over && known->outcome == OUTCOME_DONE ? 0 : known->exit,
        .attempts = known->attempts,
        .id = command->id,
        .type = command->type,
        .correlation_id = command->correlation_id,
        .reason = span_of(is_over ? "a command with this id has already ended"
                                  : "a command with this id is already on the device"),
    };
    return inbox_put(inbox, &answer);
}

/* Loads a notice for the command, from a sender that may cancel it. */
static bool load_notice(const struct command_context *context, const struct command *command,
                        struct command *notice)
{
    for (notice->serial = UINT64_MAX; inbox_load_earlier(context->inbox, command->id, notice);)
        if (notice->stage == STAGE_NOTICE &&
            !command_policy_sender_refusal(context->settings, command->type, notice->sender))
            return true;
    return false;
}

static enum ingest_result add_command(const struct command_context *context,
                                      struct command *command, bool has_promised_room)
{
    struct inbox *inbox = context->inbox;
    struct command notice;
    if (load_notice(context, command, &notice)) {
        command->awaits_notice = notice.awaits_notice;
        return taken_if(end_at_once(inbox, command, OUTCOME_CANCELLED));
    }
    if (!inbox_works(inbox))
        return INGEST_FAILED;
    if (inbox_room_for(inbox, inbox_size_of(inbox, command)))
        return taken_if(inbox_put(inbox, command));
    return has_promised_room ? store_if_room(inbox, command) : INGEST_LEFT;
}

enum ingest_result ingest_command(const struct command_context *context, struct command *command,
                                  struct ingest_terms terms)
{
    struct inbox *inbox = context->inbox;
    const char *kept_for = recurring_type(context, command->id);
    if (kept_for && !span_is(command->type, kept_for)) {
        command->reason = span_of("a recurring command of another type has its id");
        return ingest_refusal(context, command);
    }
    struct command known;
    if (load_known(inbox, command->id, &known)) {
        if (!span_equals(known.type, command->type)) {
            command->reason = span_of("a command of another type has its id");
            return ingest_refusal(context, command);
        }
        if (known.outcome != OUTCOME_RETURNED) {
            report("command %.*s has come again, and does not run twice", SPAN_ARGS(command->id));
            command->serial = stage_is_over(known.stage) ? 0 : known.serial;
            if (!needs_answer(command, &known, terms.is_redelivered))
                return INGEST_TAKEN;
            return taken_if(answer_duplicate(inbox, command, &known));
        }
        /* Its attempts still count, so that a command that reboots the board cannot loop. */
        command->attempts = known.attempts;
    }
    return terms.is_in_turn ? add_command(context, command, terms.has_promised_room) : INGEST_LEFT;
}

enum ingest_result ingest_occurrence(const struct command_context *context,
                                     const struct occurrence *occurrence)
{
    const struct schedule *schedule = occurrence->schedule;
    struct command command = {
        .since = timekeeper_now(context->timekeeper),
        .deadline_ms = schedule->expire_ms ? occurrence->due_ms + schedule->expire_ms : 0,
        .start_by_ms = occurrence->start_by_ms,
        .exit = COMMAND_NO_EXIT,
        .id = occurrence->id,
        .key = occurrence->device,
        .type = span_of(schedule->command),
        .body = span_of(schedule->body),
    };
    struct command other;
    if (!inbox_works(context->inbox))
        return INGEST_FAILED;
    /* A time can seem to have been missed while the clock is ahead, and then come after all. */
    if (load_known(context->inbox, command.id, &other) &&
        (other.outcome != OUTCOME_MISSED || occurrence->missed_reason)) {
        report("command %.*s has come again, and does not run twice", SPAN_ARGS(command.id));
        return INGEST_TAKEN;
    }
    if (!occurrence->missed_reason || load_notice(context, &command, &other))
        return add_command(context, &command, false);
    command.reason = span_of(occurrence->missed_reason);
    return taken_if(end_at_once(context->inbox, &command, OUTCOME_MISSED));
}

/* Cancel notices */

/* Loads an earlier notice for the same id, from the same sender. */
static bool load_same_notice(struct inbox *inbox, const struct command *notice,
                             struct command *same)
{
    for (same->serial = UINT64_MAX; inbox_load_earlier(inbox, notice->id, same);)
        if (same->stage == STAGE_NOTICE && span_equals(same->sender, notice->sender))
            return true;
    return false;
}

static enum ingest_result remember(struct inbox *inbox, struct command *notice, bool is_in_turn)
{
    struct command same;
    if (load_same_notice(inbox, notice, &same) && (same.awaits_notice || !same.owes_receipt)) {
        notice->serial = same.serial;
        /* If its copy has been answered, this receipt gets the same id. */
        notice->mark = same.awaits_notice ? same.mark : 0;
    } else if (!is_in_turn && !inbox_has_room_for_notice(inbox, notice)) {
        return INGEST_LEFT;
    }
    notice->owes_receipt = true;
    return taken_if(inbox_put(inbox, notice));
}

/* The type's data is NULL if it is not known. */
static bool may_cancel(const struct command_context *context, const struct command *notice,
                       struct span type)
{
    const struct handler *handler = type.data ? handlers_find(context->settings, type) : NULL;
    return !handler || handler_allows(handler, notice->sender);
}

/* Ends a command that waits, and keeps one that runs from being tried again. */
static bool cancel(struct inbox *inbox, struct command *known)
{
    if (known->stage == STAGE_WAITING) {
        known->body.size = 0;
        return inbox_end(inbox, known, OUTCOME_CANCELLED);
    }
    if (known->stage != STAGE_RUNNING)
        return true;
    known->stage = STAGE_RUNNING_CANCELLED;
    return inbox_note(inbox, known);
}

enum ingest_result ingest_cancel(const struct command_context *context, struct command *notice,
                                 struct ingest_terms terms)
{
    struct inbox *inbox = context->inbox;
    struct command known;
    bool is_known = load_known(inbox, notice->id, &known);
    struct span type = is_known ? known.type : span_of(recurring_type(context, notice->id));
    if (!may_cancel(context, notice, type)) {
        notice->type = type;
        notice->reason = span_of("the cancel's user_id is not in allow");
        return ingest_refusal(context, notice);
    }
    if (!is_known)
        return remember(inbox, notice, terms.is_in_turn);

    notice->type = type;
    /* Its copy has done the work, and the result `cancelled` is its answer. */
    if (known.awaits_notice) {
        known.awaits_notice = false;
        return taken_if(inbox_put(inbox, &known));
    }
    if (known.outcome == OUTCOME_CANCELLED && terms.is_redelivered)
        return INGEST_TAKEN;
    if (known.outcome == OUTCOME_CANCELLED)
        notice->reason = span_of(ALREADY_CANCELLED_REASON);
    bool is_in_time = known.stage == STAGE_WAITING;
    if (!cancel(inbox, &known))
        return INGEST_FAILED;
    return is_in_time ? INGEST_TAKEN : taken_if(end_at_once(inbox, notice, OUTCOME_TOO_LATE));
}

enum ingest_result ingest_cancel_copy(const struct command_context *context, struct command *notice,
                                      bool answers)
{
    struct inbox *inbox = context->inbox;
    struct command known;
    if (load_known(inbox, notice->id, &known)) {
        if (!may_cancel(context, notice, known.type))
            return INGEST_TAKEN;
        known.awaits_notice = known.stage == STAGE_WAITING;
        return taken_if(cancel(inbox, &known));
    }
    if (!may_cancel(context, notice, span_of(recurring_type(context, notice->id))) ||
        load_same_notice(inbox, notice, &known))
        return INGEST_TAKEN;
    notice->awaits_notice = true;
    notice->owes_receipt = answers;
    if (!answers)
        *notice = command_as_memory(notice);
    bool may_store = inbox_has_room_for_notice(inbox, notice) || inbox_has_old_notice(inbox);
    if (may_store)
        return store_if_room(inbox, notice);
    return inbox_works(inbox) ? INGEST_LEFT : INGEST_FAILED;
}
