#include "uplink/consumer.h"

#include "amqp/table.h"
#include "delay/ladder.h"
#include "platform/clock.h"

#include <string.h>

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
    const struct span key = {consumer->key, consumer->key_size};
    const struct delivery delivery = {
        .tag = consumer->tag,
        .is_redelivered = consumer->is_redelivered,
        .is_readable = frame->properties != NULL,
        .has_own_key = topology_takes_key(&consumer->channel.topology, key),
        .key = key,
        .id = property(properties, AMQP_BASIC_MESSAGE_ID_FLAG, &properties->message_id),
        .correlation_id =
            property(properties, AMQP_BASIC_CORRELATION_ID_FLAG, &properties->correlation_id),
        .type = property(properties, AMQP_BASIC_TYPE_FLAG, &properties->type),
        .sender = property(properties, AMQP_BASIC_USER_ID_FLAG, &properties->user_id),
        .body_size = frame->body_size,
        .is_cancel = table_find_header(properties, "tarry-cancel") != NULL,
        .cancels = header_text(properties, "tarry-cancel"),
        .hold = header_number(properties, "tarry-hold"),
        .due_ms = header_number(properties, "tarry-due"),
        .deadline_ms = header_number(properties, "tarry-deadline"),
        .accepted_ms = header_number(properties, "tarry-accepted"),
        .delay_ms = asked_delay_ms(properties),
        .boot = header_text(properties, "tarry-boot"),
        .uptime_ms = header_number(properties, "tarry-uptime"),
    };
    consumer->missing_bytes = frame->body_size;
    consumer->feed->begin(consumer->feed->context, &delivery);
}

static void take_content(struct consumer *consumer, const struct frame *frame)
{
    struct feed *feed = consumer->feed;
    if (frame->type == AMQP_FRAME_HEADER) {
        begin(consumer, frame);
    } else if (frame->body.size && frame->body.size <= consumer->missing_bytes) {
        consumer->missing_bytes -= frame->body.size;
        feed->add(feed->context, frame->body);
    } else {
        return;
    }
    if (consumer->missing_bytes)
        return;
    consumer->tag = 0;
    feed->backlog_count -= feed->backlog_count > 0;
    feed->end(feed->context);
}

static void take_backlog(struct feed *feed, uint32_t count)
{
    /* The broker's count may not yet include what it is taking back from the last subscription. */
    if (count > feed->backlog_count)
        feed->backlog_count = count;
    feed->is_subscribed = true;
}

static bool checks_for_duplicate(const struct consumer *consumer)
{
    return TARRY_WITH_DUPLICATE_ID_CHECK && consumer->duplicate_id &&
           consumer->channel.memory.scope != CHECK_NOTHING;
}

static void take_counts(struct consumer *consumer, const amqp_queue_declare_ok_t *queue)
{
    /* The first are from just before it subscribed. */
    uint32_t own_count = consumer->feed->is_subscribed ? 1 : 0;
    if (!consumer->feed->is_subscribed)
        take_backlog(consumer->feed, queue->message_count);
    if (checks_for_duplicate(consumer) &&
        duplicate_id_take_count(consumer->duplicate_id, clock_uptime_ms(),
                                queue->consumer_count > own_count))
        consumer->has_found_duplicate = true;
}

static void take_delivery(struct consumer *consumer, uint64_t tag, bool is_redelivered,
                          amqp_bytes_t key)
{
    consumer->tag = tag;
    consumer->is_redelivered = is_redelivered;
    consumer->key_size = key.len;
    memcpy(consumer->key, key.bytes, key.len);
    if (checks_for_duplicate(consumer))
        duplicate_id_take_delivery(consumer->duplicate_id, clock_uptime_ms());
}

void consumer_reset(struct consumer *consumer)
{
    struct feed *feed = consumer->feed;
    if (!consumer->is_consuming)
        return;
    consumer->is_consuming = false;
    consumer->tag = consumer->missing_bytes = 0;
    feed->is_subscribed = feed->wants_everything = feed->wants_redelivery = false;
    buffer_clear(&feed->acknowledgements);
    if (feed->lose)
        feed->lose(feed->context);
}

enum channel_event consumer_take(struct consumer *consumer, const struct frame *frame)
{
    enum channel_event event = channel_take(&consumer->channel, frame);
    if (frame->method == AMQP_CHANNEL_CLOSE_METHOD)
        consumer_reset(consumer);
    if (event != CHANNEL_FRAME || !consumer->is_consuming)
        return event;

    if (frame->method == AMQP_BASIC_DELIVER_METHOD) {
        const amqp_basic_deliver_t *deliver = frame->fields;
        take_delivery(consumer, deliver->delivery_tag, deliver->redelivered, deliver->routing_key);
    } else if (frame->method == AMQP_BASIC_GET_OK_METHOD) {
        const amqp_basic_get_ok_t *first = frame->fields;
        take_backlog(consumer->feed, first->message_count + 1);
        take_delivery(consumer, first->delivery_tag, first->redelivered, first->routing_key);
    } else if (frame->method == AMQP_QUEUE_DECLARE_OK_METHOD) {
        take_counts(consumer, frame->fields);
    } else if (frame->method == AMQP_BASIC_CONSUME_OK_METHOD) {
        take_backlog(consumer->feed, 0);
        consumer->channel.reopen = (struct backoff){0};
    } else if (frame->method == AMQP_BASIC_CANCEL_METHOD) {
        /* Its queue was deleted. Starting again gets that mended, or reported. */
        consumer->feed->wants_redelivery = true;
    } else if (!frame->method && consumer->tag) {
        take_content(consumer, frame);
    }
    return event;
}

static void acknowledge(struct consumer *consumer)
{
    struct buffer *tags = &consumer->feed->acknowledgements;
    size_t done = 0;
    for (; done < tags->size && connection_has_room(consumer->channel.connection);
         done += sizeof(uint64_t)) {
        amqp_basic_ack_t ack = {0};
        memcpy(&ack.delivery_tag, tags->data + done, sizeof ack.delivery_tag);
        channel_send(&consumer->channel, AMQP_BASIC_ACK_METHOD, &ack);
    }
    buffer_drop_front(tags, done);
}

static void obey_feed(struct consumer *consumer)
{
    const struct feed *feed = consumer->feed;
    struct channel *channel = &consumer->channel;
    acknowledge(consumer);
    /* A subscription keeps its prefetch. A second one beside it would upset the queue's order. */
    bool needs_more = feed->wants_everything && channel->prefetch < UINT16_MAX;
    if (feed->acknowledgements.size || !(needs_more || feed->wants_redelivery))
        return;
    if (needs_more)
        channel->prefetch = UINT16_MAX;
    channel_restart(channel);
    consumer_reset(consumer);
}

static void ask_for_counts(struct channel *channel)
{
    DECLARE(channel_declarer(channel), DECLARE_QUEUE, DECLARE_CHECK, channel->topology.queue,
            .is_answered = true, .scope = CHECK_OWN);
}

static void subscribe(struct consumer *consumer)
{
    struct channel *channel = &consumer->channel;
    if (checks_for_duplicate(consumer))
        duplicate_id_subscribe(consumer->duplicate_id);
    /* A login that may not check its queue learns the backlog from getting the first of it. */
    if (channel->memory.scope == CHECK_NOTHING && consumer->duplicate_id)
        channel_send(channel, AMQP_BASIC_GET_METHOD,
                     &(amqp_basic_get_t){.queue = amqp_cstring_bytes(channel->topology.queue)});
    else
        ask_for_counts(channel);
    channel_send_consume(channel, channel->topology.queue);
    consumer->is_consuming = true;
}

static int64_t count_due_ms(const struct consumer *consumer)
{
    return checks_for_duplicate(consumer) ? duplicate_id_due_ms(consumer->duplicate_id) : INT64_MAX;
}

void consumer_pump(struct consumer *consumer, bool is_wanted)
{
    struct channel *channel = &consumer->channel;
    channel_pump(channel);
    if (!consumer->is_consuming) {
        if (channel->state == CHANNEL_READY && is_wanted)
            subscribe(consumer);
        return;
    }
    if (count_due_ms(consumer) != INT64_MAX && clock_uptime_ms() >= count_due_ms(consumer)) {
        duplicate_id_start_count(consumer->duplicate_id);
        ask_for_counts(channel);
    }
    obey_feed(consumer);
}

void consumer_watch(const struct consumer *consumer, struct poller *poller)
{
    const struct feed *feed = consumer->feed;
    channel_watch(&consumer->channel, poller);
    if (!consumer->is_consuming || connection_is_congested(consumer->channel.connection))
        return;
    bool has_work = feed->acknowledgements.size || feed->wants_redelivery;
    poller_wake_by(poller, has_work ? 0 : count_due_ms(consumer));
}
