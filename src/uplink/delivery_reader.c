#include "uplink/delivery_reader.h"

#include "amqp/table.h"
#include "delay/ladder.h"

static int64_t header_number(const amqp_basic_properties_t *properties, const char *name)
{
    const amqp_field_value_t *value = table_find_header(properties, name);
    if (!value)
        return DELIVERY_ABSENT;
    int64_t number = table_to_number(value);
    return number < 0 ? DELIVERY_GARBLED : number;
}

static struct span header_text(const amqp_basic_properties_t *properties, const char *name)
{
    const amqp_field_value_t *value = table_find_header(properties, name);
    bool is_text =
        value && (value->kind == AMQP_FIELD_KIND_UTF8 || value->kind == AMQP_FIELD_KIND_BYTES);
    return is_text ? span_from_amqp(value->value.bytes) : span_of("");
}

static int64_t asked_delay_ms(const amqp_basic_properties_t *properties)
{
    int64_t accepted_ms = header_number(properties, "tarry-accepted");
    int64_t due_ms = header_number(properties, "tarry-due");
    if (accepted_ms >= 0 && due_ms >= 0)
        return due_ms > accepted_ms ? due_ms - accepted_ms : 0;
    if (table_find_header(properties, "tarry-seq"))
        return header_number(properties, "tarry-delay");

    /* It is from another producer, so only the ladder's headers tell. */
    int64_t delay_ms = 0;
    for (int level = LADDER_LEVELS - 1; level >= 0; level--) {
        int64_t digit = header_number(properties, ladder_header(level));
        delay_ms = 10 * delay_ms + (digit > 0 && digit <= 9 ? digit : 0);
    }
    return delay_ms ? delay_ms : -1;
}

static struct span property(const amqp_basic_properties_t *properties, amqp_flags_t flag,
                            const amqp_bytes_t *field)
{
    return properties->_flags & flag ? span_from_amqp(*field) : span_of("");
}

struct delivery delivery_read(const struct frame *frame)
{
    static const amqp_basic_properties_t none = {0};
    const amqp_basic_properties_t *properties = frame->properties ? frame->properties : &none;
    return (struct delivery){
        .is_readable = frame->properties != NULL,
        .id = property(properties, AMQP_BASIC_MESSAGE_ID_FLAG, &properties->message_id),
        .correlation_id =
            property(properties, AMQP_BASIC_CORRELATION_ID_FLAG, &properties->correlation_id),
        .type = property(properties, AMQP_BASIC_TYPE_FLAG, &properties->type),
        .sender = property(properties, AMQP_BASIC_USER_ID_FLAG, &properties->user_id),
        .app_id = property(properties, AMQP_BASIC_APP_ID_FLAG, &properties->app_id),
        .content_type =
            property(properties, AMQP_BASIC_CONTENT_TYPE_FLAG, &properties->content_type),
        .content_encoding =
            property(properties, AMQP_BASIC_CONTENT_ENCODING_FLAG, &properties->content_encoding),
        .headers = properties->_flags & AMQP_BASIC_HEADERS_FLAG ? &properties->headers : NULL,
        .body_size = frame->body_size,
        .is_cancel = table_find_header(properties, "tarry-cancel") != NULL,
        .cancels = header_text(properties, "tarry-cancel"),
        .remember_ms = header_number(properties, "tarry-remember"),
        .hold = header_number(properties, "tarry-hold"),
        .due_ms = header_number(properties, "tarry-due"),
        .deadline_ms = header_number(properties, "tarry-deadline"),
        .accepted_ms = header_number(properties, "tarry-accepted"),
        .delay_ms = asked_delay_ms(properties),
        .boot = header_text(properties, "tarry-boot"),
        .uptime_ms = header_number(properties, "tarry-uptime"),
        .seq = header_number(properties, "tarry-seq"),
        .stream_offset = TARRY_WITH_OFFICE ? header_number(properties, "x-stream-offset") : -1,
        .batch_steps = header_text(properties, "tarry-batch"),
    };
}
