#include "uplink/envelope.h"

#include "amqp/table.h"
#include "delay/timing.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    OWN_HEADERS = 13,
    PERSISTENT = 2,
};

struct headers {
    int count;
    amqp_table_entry_t entries[MESSAGE_MAX_HEADERS + LADDER_LEVELS + OWN_HEADERS];
    char boot[17];
};

static void add_number(struct headers *headers, struct span name, int64_t number)
{
    headers->entries[headers->count++] = table_number(name, number);
}

static void add_times(struct headers *headers, const struct message *message, struct instant now)
{
    const struct instant *accepted = &message->accepted;
    if (accepted->wall_ms)
        add_number(headers, span_of("tarry-accepted"), accepted->wall_ms);
    /* From a batch that has both, a consumer can date the earlier readings of that boot. */
    if (!accepted->wall_ms || message->steps.size) {
        snprintf(headers->boot, sizeof headers->boot, "%016" PRIx64, accepted->boot);
        headers->entries[headers->count++] =
            table_text(span_of("tarry-boot"), span_of(headers->boot));
        add_number(headers, span_of("tarry-uptime"), accepted->uptime_ms);
    }
    int64_t due_ms = timing_due_ms(message, now);
    if (due_ms)
        add_number(headers, span_of("tarry-due"), due_ms);
    else
        add_number(headers, span_of("tarry-delay"), message->delay_ms);
    if (due_ms && message->expire_ms)
        add_number(headers, span_of("tarry-deadline"), due_ms + message->expire_ms);
}

static void add_headers(struct headers *headers, const struct message *message,
                        const struct envelope *envelope)
{
    const struct ladder_route *route = envelope->route;
    struct span rest = message->headers;
    struct span name;
    struct span value;
    while (message_next_header(&rest, &name, &value))
        headers->entries[headers->count++] = table_text(name, value);
    if (message->seq)
        add_number(headers, span_of("tarry-seq"), (int64_t)message->seq);
    if (message->steps.size)
        headers->entries[headers->count++] = table_text(span_of("tarry-batch"), message->steps);
    add_times(headers, message, envelope->now);
    /* An exchange can route by a header, but not by the type. */
    if (message_is_for_history(message))
        add_number(headers, span_of(HISTORY_HEADER), 1);
    if (message->is_held)
        add_number(headers, span_of("tarry-hold"), 1);
    if (message->cancels.size)
        headers->entries[headers->count++] = table_text(span_of("tarry-cancel"), message->cancels);
    if (message->remember_ms)
        add_number(headers, span_of("tarry-remember"), message->remember_ms);
    if (envelope->plugin_delay_ms > 0)
        add_number(headers, span_of("x-delay"), envelope->plugin_delay_ms);
    if (!route)
        return;
    add_number(headers, span_of("delay-digits"), route->digit_count);
    for (int level = 0; level < route->digit_count; level++)
        if (route->digits[level])
            add_number(headers, span_of(ladder_header(level)), route->digits[level]);
}

static void set_text(amqp_basic_properties_t *properties, amqp_flags_t flag, amqp_bytes_t *field,
                     struct span text)
{
    *field = amqp_from_span(text);
    if (text.size)
        properties->_flags |= flag;
}

void envelope_send(const struct channel *channel, const struct envelope *envelope,
                   const struct message *message)
{
    struct headers headers;
    headers.count = 0;
    add_headers(&headers, message, envelope);

    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_HEADERS_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG |
                  (message->accepted.wall_ms ? AMQP_BASIC_TIMESTAMP_FLAG : 0),
        .headers = {.num_entries = headers.count, .entries = headers.entries},
        .delivery_mode = PERSISTENT,
        .timestamp = (uint64_t)message->accepted.wall_ms / 1000,
    };
    set_text(&properties, AMQP_BASIC_MESSAGE_ID_FLAG, &properties.message_id, message->id);
    set_text(&properties, AMQP_BASIC_TYPE_FLAG, &properties.type, message->type);
    set_text(&properties, AMQP_BASIC_CONTENT_TYPE_FLAG, &properties.content_type,
             message->content_type);
    set_text(&properties, AMQP_BASIC_CONTENT_ENCODING_FLAG, &properties.content_encoding,
             message->content_encoding);
    set_text(&properties, AMQP_BASIC_APP_ID_FLAG, &properties.app_id,
             span_of(envelope->origin->app_id));
    set_text(&properties, AMQP_BASIC_CORRELATION_ID_FLAG, &properties.correlation_id,
             message->correlation_id);
    if (message_needs_sender(message))
        set_text(&properties, AMQP_BASIC_USER_ID_FLAG, &properties.user_id,
                 span_of(envelope->origin->user_id));

    amqp_basic_publish_t publish = {
        .exchange = amqp_cstring_bytes(envelope->exchange),
        .routing_key = amqp_from_span(envelope->routing_key),
        .mandatory = envelope->is_mandatory,
    };
    channel_send(channel, AMQP_BASIC_PUBLISH_METHOD, &publish);
    channel_send_properties(channel, &properties, message->body.size);
}
