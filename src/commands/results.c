#include "commands/results.h"

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "platform/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    RESULTS_IN_A_TURN = 64,
};

void results_open(struct results *results, struct command_context context, struct spool *spool)
{
    *results = (struct results){.context = context, .spool = spool};
}

static void add_json(struct buffer *out, const struct command *command, enum outcome outcome)
{
    json_span(out, "{\"id\":", command->id);
    json_span(out, ",\"type\":", command->type);
    json_text(out, ",\"status\":", command_outcome_name(outcome));
    json_number(out, ",\"exit\":", command->exit, command->exit != COMMAND_NO_EXIT);
    json_count(out, ",\"attempts\":", command->attempts);
    buffer_add_text(out, ",\"output\":");
    text_add_json(out, command->body);
    json_span(out, ",\"reason\":", command->reason);
    if (command->is_duplicate)
        json_flag(out, ",\"duplicate\":", true);
    buffer_add_byte(out, '}');
}

static bool spool_answer(struct results *results, const struct command *command,
                         enum outcome outcome)
{
    const struct command_context *context = &results->context;
    if (!*context->settings->results_key || outcome == OUTCOME_RETURNED)
        return true;
    char id[32];
    snprintf(id, sizeof id, "%016" PRIx64 "-%s", command->mark, command_outcome_name(outcome));
    struct buffer json = {0};
    add_json(&json, command, outcome);
    struct message message = {
        .id = span_of(id),
        .key = span_of(context->settings->results_key),
        .type = span_of(RESULT_TYPE),
        .content_type = span_of("application/json"),
        .correlation_id = command->correlation_id.size ? command->correlation_id : command->id,
        .body = buffer_span(&json),
        .priority = PRIORITY_HIGH,
        .accepted = timekeeper_now(context->timekeeper),
    };
    struct error error;
    bool added = false;
    if (!json.failed)
        added = spool_add_result(results->spool, &message, &error);
    buffer_free(&json);
    return added;
}

/* Adds the command's receipt if it owes one, and otherwise its result. */
static bool spool_next_answer(struct results *results, uint64_t serial)
{
    struct command command;
    if (!inbox_load(results->context.inbox, serial, &command))
        return false;
    if (!command.owes_receipt)
        return spool_answer(results, &command, command.outcome);
    const struct command receipt = {
        .id = command.id,
        .type = command.type,
        .correlation_id = command.correlation_id,
        .mark = command.mark,
        .exit = COMMAND_NO_EXIT,
    };
    return spool_answer(results, &receipt,
                        command.stage == STAGE_NOTICE ? OUTCOME_REMEMBERED : OUTCOME_HELD);
}

static bool mark_answered(struct inbox *inbox, uint64_t serial)
{
    struct command command;
    if (!inbox_load(inbox, serial, &command))
        return false;
    if (command.owes_receipt && command.stage != STAGE_NOTICE) {
        command.owes_receipt = false;
        return inbox_note(inbox, &command);
    }
    if (command_is_only_an_answer(&command)) {
        command.stage = STAGE_GONE;
        return inbox_note(inbox, &command);
    }
    struct command memory = command_as_memory(&command);
    if (!inbox_put(inbox, &memory))
        return false;
    if (memory.outcome != OUTCOME_CANCELLED)
        return true;
    /* The id takes over from its notices. It is copied, because looking for those loads them. */
    char id[MESSAGE_MAX_NAME_BYTES];
    struct span whole_id = span_at_most(memory.id, sizeof id);
    memcpy(id, whole_id.data, whole_id.size);
    return inbox_drop_notices(inbox, (struct span){id, whole_id.size});
}

int64_t results_due_ms(const struct results *results)
{
    struct inbox *inbox = results->context.inbox;
    return inbox_works(inbox) && inbox_stats(inbox).unanswered_count ? results->pause.due_ms
                                                                     : INT64_MAX;
}

/* Adds answers to the spool's transaction, and lists their commands. Returns false if one has
 * failed. */
static bool spool_answers(struct results *results, uint64_t serials[RESULTS_IN_A_TURN],
                          size_t *count)
{
    struct inbox_walk walk = {.sets = SET_BIT(SET_UNANSWERED)};
    struct inbox_entry entry;
    while (*count < RESULTS_IN_A_TURN && inbox_next(results->context.inbox, &walk, &entry)) {
        if (!spool_next_answer(results, entry.serial))
            return false;
        serials[*count] = entry.serial;
        ++*count;
    }
    return true;
}

static bool move_answers(struct results *results)
{
    uint64_t serials[RESULTS_IN_A_TURN];
    size_t count = 0;
    struct error error;
    spool_begin(results->spool);
    bool has_added_all = spool_answers(results, serials, &count);
    if (!spool_commit(results->spool, &error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!mark_answered(results->context.inbox, serials[i]))
            return false;
    return has_added_all;
}

void results_step(struct results *results)
{
    struct inbox *inbox = results->context.inbox;
    if (clock_uptime_ms() < results_due_ms(results))
        return;
    /* The inbox is committed first, so that nothing is reported that a power cut could undo. */
    if (!inbox_commit(inbox))
        return;
    bool has_moved = move_answers(results);
    if (inbox_commit(inbox) && has_moved)
        backoff_reset(&results->pause);
    else
        backoff_pause(&results->pause, clock_uptime_ms(), 16 * SECOND_MS);
}
