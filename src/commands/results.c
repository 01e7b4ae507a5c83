#include "commands/results.h"

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "platform/clock.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    RESULTS_IN_A_TURN = 64,
};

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
    buffer_add_byte(out, '}');
}

static bool spool_answer(struct results *results, const struct command *command,
                         enum outcome outcome)
{
    const struct journal *journal = &results->inbox->journal;
    if (!*journal->config->commands.results_key || outcome == OUTCOME_RETURNED)
        return true;
    char id[32];
    snprintf(id, sizeof id, "%016" PRIx64 "-%s", command->mark, command_outcome_name(outcome));
    struct buffer json = {0};
    add_json(&json, command, outcome);
    struct message message = {
        .id = span_of(id),
        .key = span_of(journal->config->commands.results_key),
        .type = span_of(RESULT_TYPE),
        .content_type = span_of("application/json"),
        .correlation_id = command->correlation_id.size ? command->correlation_id : command->id,
        .body = buffer_span(&json),
        .priority = PRIORITY_HIGH,
        .accepted = timekeeper_now(journal->timekeeper),
    };
    struct error error;
    bool added = !json.failed && spool_add_result(results->spool, &message, &error);
    buffer_free(&json);
    return added;
}

/* Its receipt if it owes one, and otherwise its result. */
static bool spool_next_answer(struct results *results, uint64_t serial)
{
    struct command command;
    if (!inbox_load(results->inbox, serial, &command))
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
    if (command.owes_receipt) {
        command.owes_receipt = false;
        return inbox_note(inbox, &command);
    }
    if (command_is_only_an_answer(&command)) {
        command.stage = STAGE_GONE;
        return inbox_note(inbox, &command);
    }
    struct command memory = {
        .serial = serial,
        .stage = STAGE_HANDLED,
        .id = command.id,
        .type = command.type,
        .outcome = command.outcome,
        .attempts = command.attempts,
        .exit = COMMAND_NO_EXIT,
    };
    if (command_has_failed(&command)) {
        memory.stage = STAGE_FAILED;
        memory.exit = command.exit;
        memory.since = command.since;
    }
    return inbox_put(inbox, &memory);
}

int64_t results_due_ms(const struct results *results)
{
    struct inbox *inbox = results->inbox;
    return inbox_works(inbox) && index_stats(&inbox->journal.index)->answer_count
               ? results->pause.due_ms
               : INT64_MAX;
}

void results_step(struct results *results)
{
    struct inbox *inbox = results->inbox;
    const struct inbox_index *index = &inbox->journal.index;
    /* Committed first, so that nothing is reported that a power cut could undo. */
    if (clock_uptime_ms() < results_due_ms(results) || !inbox_commit(inbox))
        return;
    uint64_t serials[RESULTS_IN_A_TURN];
    size_t count = 0;
    bool going = true;
    for (size_t i = 0; going && i < index->count && count < COUNT_OF(serials); i++) {
        const struct index_entry *entry = &index->entries[i];
        if (entry->stage != STAGE_ENDED && !entry->owes_receipt)
            continue;
        serials[count] = entry->serial;
        going = spool_next_answer(results, entry->serial);
        count += going;
    }
    struct error error;
    bool is_marked = spool_commit(results->spool, &error);
    for (size_t i = 0; is_marked && i < count; i++)
        is_marked = mark_answered(inbox, serials[i]);
    if (inbox_commit(inbox) && is_marked && going)
        results->pause = (struct backoff){0};
    else
        backoff_pause(&results->pause, clock_uptime_ms(), 16 * SECOND_MS);
}
