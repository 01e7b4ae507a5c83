#include "cli/heard_message.h"

#include "amqp/table_json.h"
#include "platform/clock.h"

#include <inttypes.h>
#include <stdio.h>

static bool is_this_boot(struct span boot)
{
    uint64_t own_boot = clock_boot_id();
    char text[17];
    snprintf(text, sizeof text, "%016" PRIx64, own_boot);
    return own_boot && span_is(boot, text);
}

/* Measures by the sender's wall clock, or by its uptime if this is the same boot. */
static void measure(struct heard_message *message, const struct delivery *delivery)
{
    if (delivery->accepted_ms >= 0) {
        message->is_measured = true;
        message->measured_ms = message->received_ms - delivery->accepted_ms;
    } else if (delivery->uptime_ms >= 0 && is_this_boot(delivery->boot)) {
        message->is_measured = true;
        message->measured_ms = clock_uptime_ms() - delivery->uptime_ms;
    }
}

void heard_message_begin(struct heard_message *message, const struct delivery *delivery)
{
    heard_message_free(message);
    *message = (struct heard_message){
        .body_size = delivery->body_size,
        .seq = delivery->seq,
        .delay_ms = delivery->delay_ms,
        .accepted_ms = delivery->accepted_ms,
        .due_ms = delivery->due_ms,
        .deadline_ms = delivery->deadline_ms,
        .uptime_ms = delivery->uptime_ms,
        .received_ms = clock_wall_ms(),
    };
    measure(message, delivery);

    struct buffer *texts = message->texts;
    buffer_add(&texts[HEARD_KEY], delivery->key);
    buffer_add(&texts[HEARD_ID], delivery->id);
    buffer_add(&texts[HEARD_TYPE], delivery->type);
    buffer_add(&texts[HEARD_APP_ID], delivery->app_id);
    buffer_add(&texts[HEARD_CONTENT_TYPE], delivery->content_type);
    buffer_add(&texts[HEARD_CONTENT_ENCODING], delivery->content_encoding);
    buffer_add(&texts[HEARD_BOOT], delivery->boot);
    buffer_add(&texts[HEARD_BATCH_STEPS], delivery->batch_steps);
    if (delivery->is_readable)
        table_json_add(&texts[HEARD_HEADERS_JSON], delivery->headers);
    else
        buffer_add_text(&texts[HEARD_HEADERS_JSON], "null");
}

void heard_message_add_body(struct heard_message *message, struct span part, size_t limit_bytes)
{
    struct buffer *body = &message->texts[HEARD_BODY];
    buffer_add(body, span_at_most(part, limit_bytes - body->size));
}

bool heard_message_check(const struct heard_message *message, struct error *error)
{
    for (enum heard_text which = 0; which < HEARD_TEXT_COUNT; which++)
        if (message->texts[which].failed)
            return FAIL_MEMORY(error);
    return true;
}

struct span heard_message_text(const struct heard_message *message, enum heard_text which)
{
    return buffer_span(&message->texts[which]);
}

void heard_message_free(struct heard_message *message)
{
    for (enum heard_text which = 0; which < HEARD_TEXT_COUNT; which++)
        buffer_free(&message->texts[which]);
}
