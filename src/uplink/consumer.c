#include "uplink/consumer.h"

#include "uplink/delivery_reader.h"

#include <stdio.h>
#include <string.h>

enum {
    ACKS_AT_ONCE = 64,
    COUNT_INTERVAL_MS = 10000,
};

void consumer_open(struct consumer *consumer, const struct consumer_services *services)
{
    *consumer = (struct consumer){
        .connection = services->connection,
        .channel = services->channel,
        .callbacks = services->callbacks,
        .is_shared = services->is_shared,
        .duplicate_id = services->duplicate_id,
        .stuck = services->stuck,
        .state = CONSUMER_IDLE,
        .awaited = AWAITING_METHOD,
    };
}

static int64_t now_ms(const struct consumer *consumer)
{
    return connection_now_ms(consumer->connection);
}

static bool watches_for_stuck(const struct consumer *consumer)
{
    return TARRY_WITH_STUCK_COMMANDS && consumer->stuck;
}

bool consumer_is_subscribed(const struct consumer *consumer)
{
    return consumer->state == CONSUMER_SUBSCRIBING || consumer->state == CONSUMER_CONSUMING ||
           consumer->state == CONSUMER_UNSUBSCRIBING;
}

bool consumer_is_awaiting(const struct consumer *consumer)
{
    return consumer->state == CONSUMER_COUNTING || consumer->state == CONSUMER_SUBSCRIBING ||
           consumer->state == CONSUMER_UNSUBSCRIBING || consumer->awaited != AWAITING_METHOD ||
           channel_is_preparing(consumer->channel);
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
    if (consumer->callbacks->end_subscription)
        consumer->callbacks->end_subscription(consumer->callbacks->owner);
}

static void end_delivery_if_whole(struct consumer *consumer)
{
    if (consumer->missing_bytes)
        return;
    consumer->awaited = AWAITING_METHOD;
    if (watches_for_stuck(consumer))
        stuck_commands_end_delivery(consumer->stuck, now_ms(consumer));
    consumer->callbacks->end_delivery(consumer->callbacks->owner);
}

static void take_header(struct consumer *consumer, const struct frame *frame)
{
    if (consumer->awaited != AWAITING_HEADER)
        return;
    struct delivery delivery = delivery_read(frame);
    delivery.tag = consumer->tag;
    delivery.is_redelivered = consumer->is_redelivered;
    delivery.is_by_default_exchange = consumer->is_by_default_exchange;
    delivery.key = (struct span){consumer->key, consumer->key_size};
    delivery.has_own_key =
        topology_takes_key(&channel_plan(consumer->channel)->topology, delivery.key);
    if (watches_for_stuck(consumer) &&
        !stuck_commands_begin_delivery(consumer->stuck, &delivery, now_ms(consumer))) {
        consumer->awaited = AWAITING_METHOD;
        return;
    }
    consumer->awaited = AWAITING_BODY;
    consumer->missing_bytes = frame->body_size;
    consumer->callbacks->begin_delivery(consumer->callbacks->owner, &delivery);
    end_delivery_if_whole(consumer);
}

static void take_body(struct consumer *consumer, struct span part)
{
    if (consumer->awaited != AWAITING_BODY || !part.size || part.size > consumer->missing_bytes)
        return;
    consumer->missing_bytes -= part.size;
    consumer->callbacks->add_body(consumer->callbacks->owner, part);
    end_delivery_if_whole(consumer);
}

static void take_waiting_count(struct consumer *consumer, uint32_t count)
{
    consumer->state = consumer->state == CONSUMER_COUNTING ? CONSUMER_RESTING : CONSUMER_CONSUMING;
    if (watches_for_stuck(consumer))
        stuck_commands_take_count(consumer->stuck, count, now_ms(consumer));
    if (consumer->callbacks->take_count)
        consumer->callbacks->take_count(consumer->callbacks->owner, count);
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
    /* The counts for a subscription are from just before it began. */
    bool is_without_itself =
        consumer->state == CONSUMER_SUBSCRIBING || consumer->state == CONSUMER_COUNTING;
    if (is_without_itself)
        take_waiting_count(consumer, queue->message_count);
    if (!checks_for_duplicate(consumer) || consumer->state != CONSUMER_CONSUMING)
        return;
    bool has_others = queue->consumer_count > (is_without_itself ? 0U : 1U);
    if (duplicate_id_take_count(consumer->duplicate_id, now_ms(consumer), has_others))
        consumer->has_found_duplicate = true;
}

static void start_delivery(struct consumer *consumer, uint64_t tag, bool is_redelivered,
                           amqp_bytes_t exchange, amqp_bytes_t key)
{
    consumer->awaited = AWAITING_HEADER;
    consumer->tag = tag;
    consumer->is_redelivered = is_redelivered;
    consumer->is_by_default_exchange = !exchange.len;
    consumer->key_size = key.len;
    memcpy(consumer->key, key.bytes, key.len);
    if (checks_for_duplicate(consumer))
        duplicate_id_take_delivery(consumer->duplicate_id, now_ms(consumer));
}

static void take_method(struct consumer *consumer, const struct frame *frame)
{
    switch (frame->method) {
    case AMQP_BASIC_DELIVER_METHOD: {
        const amqp_basic_deliver_t *deliver = frame->fields;
        start_delivery(consumer, deliver->delivery_tag, deliver->redelivered, deliver->exchange,
                       deliver->routing_key);
        break;
    }
    case AMQP_BASIC_GET_OK_METHOD: {
        const amqp_basic_get_ok_t *first = frame->fields;
        take_waiting_count(consumer, first->message_count + 1);
        start_delivery(consumer, first->delivery_tag, first->redelivered, first->exchange,
                       first->routing_key);
        break;
    }
    case AMQP_QUEUE_DECLARE_OK_METHOD:
        take_counts(consumer, frame->fields);
        break;
    case AMQP_BASIC_CONSUME_OK_METHOD:
        if (consumer->state == CONSUMER_SUBSCRIBING)
            take_waiting_count(consumer, 0);
        channel_reset_pause(consumer->channel);
        break;
    case AMQP_BASIC_CANCEL_OK_METHOD:
        if (consumer->state == CONSUMER_UNSUBSCRIBING)
            consumer->state = CONSUMER_RESTING;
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
    /* The broker ignores the prefetch of an owner that acknowledges nothing. */
    if (!consumer->callbacks->requests)
        return (struct consumer_requests){.prefetch = 1};
    struct consumer_requests requests = consumer->callbacks->requests(consumer->callbacks->owner);
    if (watches_for_stuck(consumer) &&
        requests.prefetch > stuck_commands_most_prefetch(consumer->stuck)) {
        requests.prefetch = stuck_commands_most_prefetch(consumer->stuck);
        requests.wants_counts = true;
    }
    return requests;
}

static void send_acks(struct consumer *consumer)
{
    while (requests_of(consumer).has_acks && connection_has_room(consumer->connection)) {
        uint64_t tags[ACKS_AT_ONCE];
        size_t count =
            consumer->callbacks->take_acks(consumer->callbacks->owner, tags, ACKS_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            channel_send_ack(consumer->channel, tags[i]);
    }
}

static void restart_if_needed(struct consumer *consumer)
{
    struct consumer_requests requests = requests_of(consumer);
    if (requests.has_acks || (!requests.wants_redelivery && consumer->state != CONSUMER_CANCELLED))
        return;
    channel_restart(consumer->channel, channel_plan(consumer->channel)->prefetch);
    consumer_reset(consumer);
}

static void ask_for_counts(struct channel *channel)
{
    DECLARE(channel_declarer(channel), .kind = DECLARE_QUEUE, .mode = DECLARE_CHECK,
            .name = channel_plan(channel)->topology.queue, .is_answered = true, .scope = CHECK_OWN);
}

struct consumer_tag {
    char text[16];
};

static struct consumer_tag consumer_tag_of(const struct consumer *consumer)
{
    struct consumer_tag tag;
    snprintf(tag.text, sizeof tag.text, "tarry-%x", consumer->subscription_count);
    return tag;
}

static void subscribe(struct consumer *consumer, uint16_t prefetch)
{
    struct channel *channel = consumer->channel;
    amqp_bytes_t queue = amqp_cstring_bytes(channel_plan(channel)->topology.queue);
    bool acknowledges = consumer->callbacks->take_acks != NULL;
    if (checks_for_duplicate(consumer))
        duplicate_id_subscribe(consumer->duplicate_id);
    /* A login that may not check its queue learns the backlog from getting the first of it. The
     * broker does not count that one against the prefetch. */
    bool gets_first = !may_check_queue(consumer) && acknowledges && !consumer->is_shared;
    amqp_basic_qos_t limit = {.prefetch_count = prefetch};
    if (gets_first && prefetch > 1)
        limit.prefetch_count--;
    if (prefetch != consumer->prefetch || gets_first)
        channel_send(channel, AMQP_BASIC_QOS_METHOD, &limit);
    if (gets_first)
        channel_send(channel, AMQP_BASIC_GET_METHOD, &(amqp_basic_get_t){.queue = queue});
    else
        ask_for_counts(channel);

    consumer->subscription_count++;
    struct consumer_tag tag = consumer_tag_of(consumer);
    amqp_basic_consume_t consume = {
        .queue = queue, .consumer_tag = amqp_cstring_bytes(tag.text), .no_ack = !acknowledges};
    channel_send(channel, AMQP_BASIC_CONSUME_METHOD, &consume);
    consumer->prefetch = prefetch;
    consumer->state = CONSUMER_SUBSCRIBING;
}

static void unsubscribe(struct consumer *consumer)
{
    struct consumer_tag tag = consumer_tag_of(consumer);
    channel_send(consumer->channel, AMQP_BASIC_CANCEL_METHOD,
                 &(amqp_basic_cancel_t){.consumer_tag = amqp_cstring_bytes(tag.text)});
    consumer->next_count_ms = 0;
    consumer->state = CONSUMER_UNSUBSCRIBING;
}

static void count(struct consumer *consumer)
{
    consumer->next_count_ms = now_ms(consumer) + COUNT_INTERVAL_MS;
    if (may_check_queue(consumer)) {
        ask_for_counts(consumer->channel);
        consumer->state = CONSUMER_COUNTING;
        return;
    }
    /* All that this login can tell is that nothing is on its way. */
    if (watches_for_stuck(consumer))
        stuck_commands_take_count(consumer->stuck, CONSUMER_COUNT_UNKNOWN, now_ms(consumer));
    consumer->callbacks->take_count(consumer->callbacks->owner, CONSUMER_COUNT_UNKNOWN);
}

/* Returns the uptime at which its state calls for a step. */
static int64_t step_due_ms(const struct consumer *consumer, bool is_wanted)
{
    struct consumer_requests requests = requests_of(consumer);
    if (consumer->state == CONSUMER_RESTING && is_wanted && !requests.has_acks) {
        if (requests.prefetch)
            return 0;
        return requests.wants_counts ? consumer->next_count_ms : INT64_MAX;
    }
    if (consumer->state != CONSUMER_CONSUMING)
        return INT64_MAX;
    /* Unsubscribing before the close would make the broker take back what is on its way first. */
    if (requests.wants_redelivery)
        return INT64_MAX;
    if (requests.prefetch != consumer->prefetch)
        return 0;
    return checks_for_duplicate(consumer) ? duplicate_id_due_ms(consumer->duplicate_id) : INT64_MAX;
}

static void step(struct consumer *consumer)
{
    uint16_t prefetch = requests_of(consumer).prefetch;
    if (consumer->state == CONSUMER_RESTING && prefetch) {
        subscribe(consumer, prefetch);
    } else if (consumer->state == CONSUMER_RESTING) {
        count(consumer);
    } else if (prefetch != consumer->prefetch) {
        unsubscribe(consumer);
    } else {
        duplicate_id_start_count(consumer->duplicate_id);
        ask_for_counts(consumer->channel);
    }
}

void consumer_pump(struct consumer *consumer, bool is_wanted)
{
    if (consumer->state == CONSUMER_IDLE) {
        if (!channel_is_ready(consumer->channel))
            return;
        consumer->prefetch = channel_plan(consumer->channel)->prefetch;
        consumer->next_count_ms = 0;
        consumer->state = CONSUMER_RESTING;
    }
    /* This comes first, since each acknowledgement lets the subscription bring one more. */
    if (now_ms(consumer) >= step_due_ms(consumer, is_wanted))
        step(consumer);
    send_acks(consumer);
    restart_if_needed(consumer);
}

void consumer_watch(const struct consumer *consumer, bool is_wanted, struct poller *poller)
{
    if (consumer->state == CONSUMER_IDLE || connection_is_congested(consumer->connection))
        return;
    struct consumer_requests requests = requests_of(consumer);
    bool has_work =
        requests.has_acks || requests.wants_redelivery || consumer->state == CONSUMER_CANCELLED;
    poller_wake_by(poller, has_work ? 0 : step_due_ms(consumer, is_wanted));
}
