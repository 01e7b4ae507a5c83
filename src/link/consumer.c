#include "link/consumer.h"

#include "delay/ladder.h"
#include "link/table.h"

#include <string.h>

static int64_t header_number(const amqp_basic_properties_t *properties, const char *name)
{
    return table_to_number(table_find_header(properties, name));
}

static int64_t asked_delay_ms(const amqp_basic_properties_t *properties)
{
    int64_t accepted_ms = header_number(properties, "tarry-accepted");
    int64_t due_ms = header_number(properties, "tarry-due");
    if (accepted_ms >= 0 && due_ms >= 0)
        return due_ms > accepted_ms ? due_ms - accepted_ms : 0;
    if (table_find_header(properties, "tarry-seq"))
        return header_number(properties, "tarry-delay");

    /* Another producer's. */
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

static void begin(struct consumer *consumer, const struct frame *frame)
{
    static const amqp_basic_properties_t none = {0};
    const amqp_basic_properties_t *properties = frame->properties ? frame->properties : &none;
    const amqp_field_value_t *boot = table_find_header(properties, "tarry-boot");
    const struct span key = {consumer->key, consumer->key_size};
    const struct delivery delivery = {
        .is_readable = frame->properties != NULL,
        .has_own_key = topology_takes_key(&consumer->channel.topology, key),
        .key = key,
        .id = property(properties, AMQP_BASIC_MESSAGE_ID_FLAG, &properties->message_id),
        .type = property(properties, AMQP_BASIC_TYPE_FLAG, &properties->type),
        .sender = property(properties, AMQP_BASIC_USER_ID_FLAG, &properties->user_id),
        .body_size = frame->body_size,
        .is_hold_or_cancel = table_find_header(properties, "tarry-hold") ||
                             table_find_header(properties, "tarry-cancel"),
        .has_deadline = table_find_header(properties, "tarry-deadline") != NULL,
        .deadline_ms = header_number(properties, "tarry-deadline"),
        .accepted_ms = header_number(properties, "tarry-accepted"),
        .delay_ms = asked_delay_ms(properties),
        .boot = boot && boot->kind == AMQP_FIELD_KIND_UTF8 ? span_from_amqp(boot->value.bytes)
                                                           : span_of(""),
        .uptime_ms = header_number(properties, "tarry-uptime"),
    };
    consumer->missing_bytes = frame->body_size;
    consumer->sink.begin(consumer->sink.context, &delivery);
}

static void take_content(struct consumer *consumer, const struct frame *frame)
{
    if (frame->type == AMQP_FRAME_HEADER) {
        begin(consumer, frame);
    } else if (frame->body.size && frame->body.size <= consumer->missing_bytes) {
        consumer->missing_bytes -= frame->body.size;
        consumer->sink.add(consumer->sink.context, frame->body);
    } else {
        return;
    }
    if (!consumer->missing_bytes)
        consumer->sink.end(consumer->sink.context);
}

enum channel_event consumer_take(struct consumer *consumer, const struct frame *frame)
{
    enum channel_event event = channel_take(&consumer->channel, frame);
    if (frame->method == AMQP_CHANNEL_CLOSE_METHOD) {
        consumer->is_consuming = false;
        consumer->tag = consumer->missing_bytes = 0;
    }
    if (event != CHANNEL_FRAME)
        return event;

    if (frame->method == AMQP_BASIC_DELIVER_METHOD) {
        const amqp_basic_deliver_t *deliver = frame->fields;
        consumer->tag = deliver->delivery_tag;
        consumer->key_size = deliver->routing_key.len;
        memcpy(consumer->key, deliver->routing_key.bytes, consumer->key_size);
    } else if (frame->method == AMQP_BASIC_CONSUME_OK_METHOD) {
        consumer->channel.reopen = (struct backoff){0};
    } else if (frame->method == AMQP_BASIC_CANCEL_METHOD) {
        /* Its queue was deleted. Asking again gets that mended, or reported. */
        consumer->is_consuming = false;
        consumer->tag = 0;
    } else if (!frame->method && consumer->tag) {
        take_content(consumer, frame);
    }
    return event;
}

void consumer_pump(struct consumer *consumer, bool is_wanted)
{
    struct channel *channel = &consumer->channel;
    channel_pump(channel);
    if (channel->state != CHANNEL_READY || consumer->is_consuming || !is_wanted)
        return;
    channel_send(channel, AMQP_BASIC_CONSUME_METHOD,
                 &(amqp_basic_consume_t){.queue = amqp_cstring_bytes(channel->topology.queue),
                                         .consumer_tag = amqp_cstring_bytes(""),
                                         .no_ack = !channel->prefetch});
    consumer->is_consuming = true;
}

void consumer_settle(struct consumer *consumer, bool taken)
{
    if (consumer->tag && taken)
        channel_send(&consumer->channel, AMQP_BASIC_ACK_METHOD,
                     &(amqp_basic_ack_t){consumer->tag, false});
    else if (consumer->tag)
        channel_send(&consumer->channel, AMQP_BASIC_REJECT_METHOD,
                     &(amqp_basic_reject_t){consumer->tag, false});
    consumer->tag = 0;
}
