#include "commands/incoming_command.h"

#include "base/units.h"
#include "commands/command_policy.h"
#include "runtime/report.h"

enum {
    /* On a shared queue, a command that waits keeps a place from all the others. */
    SHARED_WAIT_MS = 5 * MINUTE_MS,
};

static struct command command_of(const struct command_context *context,
                                 const struct delivery *delivery)
{
    const char *refusal = command_policy_refusal(context->settings, delivery);
    struct command command = {
        .is_shared = context->settings->shared,
        .since = timekeeper_now(context->timekeeper),
        .exit = COMMAND_NO_EXIT,
        .id = delivery->id,
        .correlation_id = delivery->correlation_id,
        .sender = delivery->sender,
        .reason = span_of(refusal),
    };
    if (delivery->is_cancel) {
        command.stage = STAGE_NOTICE;
        command.id = span_at_most(delivery->cancels, MESSAGE_MAX_NAME_BYTES);
        if (delivery->remember_ms > 0 && delivery->remember_ms < MESSAGE_MAX_DELAY_MS)
            command.pause_ms = delivery->remember_ms;
        return command;
    }
    command.key = delivery->key;
    command.type =
        delivery->type.size || !delivery->is_readable ? delivery->type : span_of("default");
    if (refusal)
        return command;
    command.owes_receipt = delivery->hold == 1;
    if (delivery->hold == 1)
        command.hold_ms = delivery->due_ms;
    else if (command_policy_is_a_time(delivery->due_ms) &&
             delivery->due_ms >= command.since.wall_ms)
        command.due_ms = delivery->due_ms;
    if (command.is_shared && command_early_ms(&command, command.since) > SHARED_WAIT_MS)
        command.reason =
            span_of("it has come over 5m before its tarry-due, and a shared queue takes no holds");
    if (delivery->deadline_ms != DELIVERY_ABSENT)
        command.deadline_ms = delivery->deadline_ms;
    return command;
}

static void begin_command(struct incoming_command *incoming, const struct command_context *context,
                          const struct delivery *delivery)
{
    struct command command = command_of(context, delivery);
    struct message_id made;
    if (!command.id.size && !command.reason.size) {
        made = message_make_id();
        command.id = span_of(made.text);
    }
    int64_t early_ms = command_early_ms(&command, command.since);
    if (early_ms >= SECOND_MS && !command.reason.size)
        report("command %.*s has come %s before its tarry-due, and waits until then",
               SPAN_ARGS(command.id), units_format_roughly(early_ms).text);

    incoming->wants_body = !command.reason.size && !delivery->is_cancel;
    command_add_head(&incoming->record, &command);
    if (incoming->wants_body)
        buffer_room(&incoming->record, (size_t)delivery->body_size);
}

void incoming_command_begin(struct incoming_command *incoming,
                            const struct command_context *context, const struct delivery *delivery)
{
    struct delivery own = *delivery;
    if (TARRY_WITH_GROUPS && !own.has_own_key)
        own.has_own_key = groups_include(context->groups, own.key);
    incoming->tag = own.tag;
    incoming->is_redelivered = own.is_redelivered;
    incoming->has_own_key = own.has_own_key;
    incoming->is_result = span_is(own.type, RESULT_TYPE);
    incoming->is_groups = TARRY_WITH_GROUPS && groups_is_notice(&own);
    incoming->wants_body = false;
    buffer_clear(&incoming->record);
    if (!incoming->is_groups)
        begin_command(incoming, context, &own);
}

void incoming_command_add_body(struct incoming_command *incoming, struct span part)
{
    if (incoming->wants_body || incoming->is_groups)
        buffer_add(&incoming->record, part);
}

bool incoming_command_decode(const struct incoming_command *incoming, struct command *command)
{
    return !incoming->record.failed && command_decode(buffer_span(&incoming->record), 0, command);
}

uint64_t incoming_command_size_bytes(const struct incoming_command *incoming)
{
    return inbox_size_of_record(incoming->record.size);
}

void incoming_command_clear(struct incoming_command *incoming)
{
    buffer_clear(&incoming->record);
}

void incoming_command_close(struct incoming_command *incoming)
{
    buffer_free(&incoming->record);
}
