#include "control/listing.h"

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "delay/timing.h"

#include <inttypes.h>

#define UNKNOWN INT64_MIN

struct row {
    const char *place;
    const char *state;
    int64_t due_ms; /* since 1970, or 0. Of one that has failed, when it did */
    int64_t due_in_ms;
    struct span id;
    struct span key;
    struct span type;
    struct span cancels;
    unsigned attempts;
    int exit;
};

static void add_as_json(struct buffer *out, const struct row *row)
{
    json_text(out, "{\"place\":", row->place);
    json_text(out, ",\"state\":", row->state);
    json_span(out, ",\"id\":", row->id);
    json_span(out, ",\"key\":", row->key);
    json_span(out, ",\"type\":", row->type);
    json_span(out, ",\"cancels\":", row->cancels);
    json_number(out, ",\"due_ms\":", row->due_ms, row->due_ms != 0);
    json_number(out, ",\"due_in_ms\":", row->due_in_ms, row->due_in_ms != UNKNOWN);
    json_count(out, ",\"attempts\":", row->attempts);
    json_number(out, ",\"exit\":", row->exit, row->exit != COMMAND_NO_EXIT);
    buffer_add_text(out, "}\n");
}

static void add_field(struct buffer *out, const char *name, struct span value)
{
    if (!value.size)
        return;
    buffer_printf(out, "  %s=", name);
    text_add_printable(out, value);
}

static void add_as_text(struct buffer *out, const struct row *row)
{
    int64_t in_ms = row->due_in_ms;
    buffer_printf(out, "%s  %-11s  %-20s  ", row->place, row->state,
                  row->due_ms ? units_format_time(row->due_ms).text : "?");
    if (in_ms == UNKNOWN)
        buffer_printf(out, "%11s", "");
    else
        buffer_printf(out, in_ms > 0 ? " in %-7s" : "%7s ago",
                      units_format_roughly(in_ms > 0 ? in_ms : -in_ms).text);
    add_field(out, "id", row->id);
    add_field(out, "key", row->key);
    add_field(out, "type", row->type);
    add_field(out, "cancels", row->cancels);
    if (row->attempts)
        buffer_printf(out, "  attempts=%u", row->attempts);
    if (row->exit != COMMAND_NO_EXIT)
        buffer_printf(out, "  exit=%d", row->exit);
    buffer_add_byte(out, '\n');
}

static void add_row(struct buffer *out, enum format format, const struct row *row)
{
    if (format == FORMAT_TEXT)
        add_as_text(out, row);
    else
        add_as_json(out, row);
}

static const char *state_of_message(bool needs_clock, bool is_retry)
{
    if (needs_clock)
        return "needs-clock";
    return is_retry ? "retrying" : "waiting";
}

void listing_add_message(struct buffer *out, enum format format, struct message *message,
                         bool is_retry, const struct timekeeper *timekeeper)
{
    struct instant now = timekeeper_now(timekeeper);
    timekeeper_date(timekeeper, &message->accepted);
    bool needs_clock = timing_needs_clock(message) && !now.wall_ms;
    const struct row row = {
        .place = "spool",
        .state = state_of_message(needs_clock, is_retry),
        .due_ms = timing_due_ms(message, now),
        .due_in_ms = message->at_ms && needs_clock ? UNKNOWN : timing_remaining_ms(message, now),
        .id = message->id,
        .key = message->key,
        .type = message->type,
        .cancels = message->cancels,
        .exit = COMMAND_NO_EXIT,
    };
    add_row(out, format, &row);
}

static const char *state_of_command(const struct command *command, bool is_held, bool has_clock)
{
    if (stage_is_over(command->stage))
        return command_outcome_name(command->outcome);
    if (command->stage != STAGE_WAITING)
        return "running";
    if ((is_held || command->deadline_ms) && !has_clock)
        return "needs-clock";
    if (is_held)
        return "held";
    return command->attempts ? "retrying" : "waiting";
}

void listing_add_command(struct buffer *out, enum format format, struct command *command,
                         const struct timekeeper *timekeeper)
{
    if (stage_is_over(command->stage) && !command_has_failed(command))
        return;
    struct instant now = timekeeper_now(timekeeper);
    timekeeper_date(timekeeper, &command->since);
    bool is_held = command->hold_ms && (!command->attempts || command->stage != STAGE_WAITING);
    if (command_waits_for_due(command, command->since, now)) {
        command->hold_ms = command->due_ms;
        is_held = true;
    }
    struct row row = {
        .place = "inbox",
        .state = state_of_command(command, is_held, now.wall_ms),
        .due_ms = command->since.wall_ms ? command->since.wall_ms + command->pause_ms : 0,
        .due_in_ms = command->pause_ms - timing_elapsed_ms(command->since, now),
        .id = command->id,
        .key = command->key,
        .type = command->type,
        .attempts = command->attempts,
        .exit = command->exit,
    };
    if (is_held) {
        row.due_ms = command->hold_ms;
        row.due_in_ms = now.wall_ms ? command->hold_ms - now.wall_ms : UNKNOWN;
    }
    add_row(out, format, &row);
}
