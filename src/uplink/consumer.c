#include "uplink/consumer.h"

#include "uplink/delivery_reader.h"

#include <string.h>

enum {
    ACKS_AT_ONCE = 64,
};

void consumer_open(struct consumer *consumer, struct connection *connection,
                   struct channel *channel, const struct consumer_callbacks *callbacks,
                   struct duplicate_id *duplicate_id)
{
    *consumer = (struct consumer){
        .connection = connection,
        .channel = channel,
        .callbacks = *callbacks,
        .duplicate_id = duplicate_id,
        .state = CONSUMER_IDLE,
        .awaited = AWAITING_METHOD,
    };
}

bool consumer_is_idle(const struct consumer *consumer)
{
    return consumer->state == CONSUMER_IDLE;
}

bool consumer_take_duplicate(struct consumer *consumer)
{
    bool has_found = consumer->has_found_duplicate;
    consumer->has_found_duplicate = false;
    return has_found;
}

void consumer_reset(struct consumer *consumer)
{
    if (consumer->state == CONSUMER_IDLE)
        return;
    consumer->state = CONSUMER_IDLE;
    consumer->awaited = AWAITING_METHOD;
    if (consumer->callbacks.end_subscription)
        consumer->callbacks.end_subscription(consumer->callbacks.owner);
}

static void end_delivery_if_whole(struct consumer *consumer)
{
    if (consumer->missing_bytes)
        return;
    consumer->awaited = AWAITING_METHOD;
    consumer->callbacks.end_delivery(consumer->callbacks.owner);
}

static void take_header(struct consumer *consumer, const struct frame *frame)
{
    if (consumer->awaited != AWAITING_HEADER)
        return;
    struct delivery delivery = delivery_read(frame);
    delivery.tag = consumer->tag;
    delivery.is_redelivered = consumer->is_redelivered;
    delivery.key = (struct span){consumer->key, consumer->key_size};
    delivery.has_own_key =
        topology_takes_key(&channel_plan(consumer->channel)->topology, delivery.key);
    consumer->awaited = AWAITING_BODY;
    consumer->missing_bytes = frame->body_size;
    consumer->callbacks.begin_delivery(consumer->callbacks.owner, &delivery);
    end_delivery_if_whole(consumer);
}

static void take_body(struct consumer *consumer, struct span part)
{
    if (consumer->awaited != AWAITING_BODY || !part.size || part.size > consumer->missing_bytes)
        return;
    consumer->missing_bytes -= part.size;
    consumer->callbacks.add_body(consumer->callbacks.owner, part);
    end_delivery_if_whole(consumer);
}

static void take_waiting_count(struct consumer *consumer, uint32_t count)
{
    if (consumer->state == CONSUMER_SUBSCRIBING)
        consumer->state = CONSUMER_CONSUMING;
    if (consumer->callbacks.start_subscription)
        consumer->callbacks.start_subscription(consumer->callbacks.owner, count);
}

static bool may_check_queue(const struct consumer *consumer)
{
    return channel_memory_may_check(channel_memory(consumer->channel), CHECK_OWN);
}

static bool checks_for_duplicate(const struct consumer *consumer)
{
    return TARRY_WITH_DUPLICATE_ID_CHECK && consumer->duplicate_id && may_check_queue(consumer);
}

static void take_counts(struct consumer *consumer, const amqp_queue_declare_ok_t *queue)
{
    /* The first counts are from just before it subscribed. */
    bool is_first = consumer->state == CONSUMER_SUBSCRIBING;
    if (is_first)
        take_waiting_count(consumer, queue->message_count);
    if (!checks_for_duplicate(consumer))
        return;
    bool has_others = queue->consumer_count > (is_first ? 0U : 1U);
    if (duplicate_id_take_count(consumer->duplicate_id, connection_now_ms(consumer->connection),
                                has_others))
        consumer->has_found_duplicate = true;
}

static void start_delivery(struct consumer *consumer, uint64_t tag, bool is_redelivered,
                           amqp_bytes_t key)
{
    consumer->awaited = AWAITING_HEADER;
    consumer->tag = tag;
    consumer->is_redelivered = is_redelivered;
    consumer->key_size = key.len;
    memcpy(consumer->key, key.bytes, key.len);
    if (checks_for_duplicate(consumer))
        duplicate_id_take_delivery(consumer->duplicate_id, connection_now_ms(consumer->connection));
}

static void take_method(struct consumer *consumer, const struct frame *frame)
{
    switch (frame->method) {
    case AMQP_BASIC_DELIVER_METHOD: {
        const amqp_basic_deliver_t *deliver = frame->fields;
        start_delivery(consumer, deliver->delivery_tag, deliver->redelivered, deliver->routing_key);
        break;
    }
    case AMQP_BASIC_GET_OK_METHOD: {
        const amqp_basic_get_ok_t *first = frame->fields;
        take_waiting_count(consumer, first->message_count + 1);
        start_delivery(consumer, first->delivery_tag, first->redelivered, first->routing_key);
        break;
    }
    case AMQP_QUEUE_DECLARE_OK_METHOD:
        take_counts(consumer, frame->fields);
        break;
    case AMQP_BASIC_CONSUME_OK_METHOD:
        take_waiting_count(consumer, 0);
        channel_reset_pause(consumer->channel);
        break;
    case AMQP_BASIC_CANCEL_METHOD:
        /* Starting again gets the queue declared anew, or gets its absence reported. */
        consumer->state = CONSUMER_CANCELLED;
        break;
    default:
        break;
    }
}

void consumer_take(struct consumer *consumer, enum channel_event event, const struct frame *frame)
{
    if (event == CHANNEL_REOPENING || event == CHANNEL_FAILED)
        consumer_reset(consumer);
    if (event != CHANNEL_FRAME || consumer->state == CONSUMER_IDLE)
        return;
    if (frame->type == AMQP_FRAME_METHOD)
        take_method(consumer, frame);
    else if (frame->type == AMQP_FRAME_HEADER)
        take_header(consumer, frame);
    else if (frame->type == AMQP_FRAME_BODY)
        take_body(consumer, frame->body);
}

static struct consumer_requests requests_of(const struct consumer *consumer)
{
    if (!consumer->callbacks.requests)
        return (struct consumer_requests){0};
    return consumer->callbacks.requests(consumer->callbacks.owner);
}

static void send_acks(struct consumer *consumer)
{
    while (requests_of(consumer).has_acks && connection_has_room(consumer->connection)) {
        uint64_t tags[ACKS_AT_ONCE];
        size_t count = consumer->callbacks.take_acks(consumer->callbacks.owner, tags, ACKS_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            channel_send_ack(consumer->channel, tags[i]);
    }
}

static void restart_if_needed(struct consumer *consumer)
{
    struct consumer_requests requests = requests_of(consumer);
    if (requests.has_acks)
        return;
    /* A subscription keeps its prefetch. A second one beside it would upset the queue's order. */
    uint16_t prefetch = channel_plan(consumer->channel)->prefetch;
    bool needs_more = requests.wants_everything && prefetch < UINT16_MAX;
    if (!needs_more && !requests.wants_redelivery && consumer->state != CONSUMER_CANCELLED)
        return;
    channel_restart(consumer->channel, needs_more ? UINT16_MAX : prefetch);
    consumer_reset(consumer);
}

static void ask_for_counts(struct channel *channel)
{
    DECLARE(channel_declarer(channel), .kind = DECLARE_QUEUE, .mode = DECLARE_CHECK,
            .name = channel_plan(channel)->topology.queue, .is_answered = true, .scope = CHECK_OWN);
}

static void subscribe(struct consumer *consumer)
{
    struct channel *channel = consumer->channel;
    const char *queue = channel_plan(channel)->topology.queue;
    if (checks_for_duplicate(consumer))
        duplicate_id_subscribe(consumer->duplicate_id);
    /* A login that may not check its queue learns the backlog from getting the first of it. */
    if (!may_check_queue(consumer) && consumer->duplicate_id)
        channel_send(channel, AMQP_BASIC_GET_METHOD,
                     &(amqp_basic_get_t){.queue = amqp_cstring_bytes(queue)});
    else
        ask_for_counts(channel);
    channel_send_consume(channel, queue);
    consumer->state = CONSUMER_SUBSCRIBING;
}

static int64_t count_due_ms(const struct consumer *consumer)
{
    return checks_for_duplicate(consumer) ? duplicate_id_due_ms(consumer->duplicate_id) : INT64_MAX;
}

void consumer_pump(struct consumer *consumer, bool is_wanted)
{
    if (consumer->state == CONSUMER_IDLE) {
        if (channel_is_ready(consumer->channel) && is_wanted)
            subscribe(consumer);
        return;
    }
    if (checks_for_duplicate(consumer) &&
        connection_now_ms(consumer->connection) >= count_due_ms(consumer)) {
        duplicate_id_start_count(consumer->duplicate_id);
        ask_for_counts(consumer->channel);
    }
    send_acks(consumer);
    restart_if_needed(consumer);
}

void consumer_watch(const struct consumer *consumer, struct poller *poller)
{
    if (consumer->state == CONSUMER_IDLE || connection_is_congested(consumer->connection))
        return;
    struct consumer_requests requests = requests_of(consumer);
    bool has_work =
        requests.has_acks || requests.wants_redelivery || consumer->state == CONSUMER_CANCELLED;
    poller_wake_by(poller, has_work ? 0 : count_due_ms(consumer));
}
