#include "office/broker_client.h"
#include "platform/clock.h"

#include <string.h>

enum {
    WINDOW = 64,
    /* For the broker to apply the acknowledgements, and take back what was not moved. */
    SETTLE_MS = 500,
    MOST_COUNTS = 10,
};

struct move {
    uint64_t delivery_tag; /* 0 for a free place */
    uint64_t publish_tag;
};

struct mover {
    struct errand *errand;
    struct unparking *counts;
    uint32_t seen_count;
    uint32_t left_count; /* seen, and staying where they are */
    uint64_t publish_tag;

    /* Of the delivery in hand. */
    uint64_t delivery_tag;
    bool is_moving;

    size_t key_size;
    char key[MESSAGE_MAX_NAME_BYTES];

    struct move moves[WINDOW];
};

/* With these the broker would drop it as a cycle, delay it again, or copy it elsewhere. */
static bool is_from_the_way(struct span name)
{
    static const char *const prefixes[] = {"x-death", "x-first-death-", "x-last-death-",
                                           "x-delivery-count", "delay-"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (span_starts_with(name, prefixes[i]))
            return true;
    return span_is(name, "CC") || span_is(name, "BCC");
}

static void publish(struct mover *mover, const struct frame *frame)
{
    const struct channel *sender = &mover->errand->sender;
    amqp_basic_properties_t properties = *frame->properties;
    amqp_table_t *headers = &properties.headers;
    int count = properties._flags & AMQP_BASIC_HEADERS_FLAG ? headers->num_entries : 0;
    headers->num_entries = 0;
    for (int i = 0; i < count; i++)
        if (!is_from_the_way(span_from_amqp(headers->entries[i].key)))
            headers->entries[headers->num_entries++] = headers->entries[i];

    channel_send(sender, AMQP_BASIC_PUBLISH_METHOD,
                 &(amqp_basic_publish_t){
                     .exchange = amqp_cstring_bytes(sender->topology.destination->exchange),
                     .routing_key = {mover->key_size, mover->key},
                     .mandatory = true});
    connection_send_frame(
        sender->connection,
        &(amqp_frame_t){
            AMQP_FRAME_HEADER, sender->number,
            .payload.properties = {AMQP_BASIC_CLASS, frame->body_size, &properties, {0}}});
}

static void acknowledge(const struct mover *mover, uint64_t delivery_tag)
{
    channel_send(&mover->errand->consumer.channel, AMQP_BASIC_ACK_METHOD,
                 &(amqp_basic_ack_t){.delivery_tag = delivery_tag});
}

static void take_properties(struct mover *mover, const struct frame *frame)
{
    const amqp_basic_properties_t *properties = frame->properties;
    mover->is_moving = false;
    /* Later ones may be those that it has just published. */
    if (mover->seen_count == mover->counts->found_count)
        return;
    mover->seen_count++;

    struct move *move = mover->moves;
    while (move < mover->moves + WINDOW && move->delivery_tag)
        move++;
    if (!properties || move == mover->moves + WINDOW) {
        mover->left_count++;
    } else if (properties->_flags & AMQP_BASIC_TYPE_FLAG &&
               span_is(span_from_amqp(properties->type), PROBE_TYPE)) {
        acknowledge(mover, mover->delivery_tag);
        mover->counts->probe_count++;
    } else {
        *move = (struct move){mover->delivery_tag, ++mover->publish_tag};
        mover->is_moving = true;
        publish(mover, frame);
    }
}

static void take_confirm(struct mover *mover, const amqp_basic_ack_t *ack)
{
    for (struct move *move = mover->moves; move < mover->moves + WINDOW; move++) {
        if (move->delivery_tag && (move->publish_tag == ack->delivery_tag ||
                                   (ack->multiple && move->publish_tag < ack->delivery_tag))) {
            acknowledge(mover, move->delivery_tag);
            move->delivery_tag = 0;
            mover->counts->moved_count++;
        }
    }
}

static bool take(struct mover *mover, const struct frame *frame, struct error *error)
{
    if (frame->method == AMQP_BASIC_RETURN_METHOD || frame->method == AMQP_BASIC_NACK_METHOD)
        return FAIL(error, ERROR_TRY_LATER, "no queue takes one of them");
    if (frame->method == AMQP_BASIC_ACK_METHOD) {
        take_confirm(mover, frame->fields);
    } else if (frame->method == AMQP_BASIC_DELIVER_METHOD) {
        const amqp_basic_deliver_t *deliver = frame->fields;
        mover->delivery_tag = deliver->delivery_tag;
        mover->key_size = deliver->routing_key.len;
        memcpy(mover->key, deliver->routing_key.bytes, mover->key_size);
    } else if (frame->type == AMQP_FRAME_HEADER) {
        take_properties(mover, frame);
    } else if (frame->type == AMQP_FRAME_BODY && mover->is_moving) {
        channel_send_body(&mover->errand->sender, frame->body);
    }
    return true;
}

static bool next_frame(struct errand *errand, struct frame *frame, struct error *error)
{
    return errand_next(errand, frame, clock_uptime_ms() + ERRAND_PATIENCE_MS, error);
}

/* Until two counts agree, since a busy broker's lags behind. */
static bool count_when_settled(struct errand *errand, const char *queue, uint32_t *count,
                               struct error *error)
{
    uint32_t previous = UINT32_MAX;
    for (int i = 0; i < MOST_COUNTS; i++) {
        if (i)
            poller_await(-1, 0, SETTLE_MS);
        if (!errand_count_messages(errand, queue, count, error))
            return false;
        if (*count == previous)
            break;
        previous = *count;
    }
    return true;
}

bool errand_unpark(struct errand *errand, const struct destination *destination,
                   struct unparking *counts, struct error *error)
{
    struct channel *taker = &errand->consumer.channel;
    const struct topology topology = {.destination = destination, .is_queue_alone = true};
    struct name queue = destination_name(destination, ".parked");
    taker->prefetch = WINDOW;
    if (!errand_prepare(errand, taker, &topology, error) ||
        !errand_prepare(errand, &errand->sender, &topology, error) ||
        !errand_count_messages(errand, queue.text, &counts->found_count, error))
        return false;
    if (!counts->found_count)
        return true;

    struct mover mover = {.errand = errand, .counts = counts};
    channel_send_consume(taker, queue.text);
    for (struct frame frame;
         counts->moved_count + counts->probe_count + mover.left_count < counts->found_count &&
         mover.left_count < WINDOW;)
        if (!next_frame(errand, &frame, error) || !take(&mover, &frame, error))
            return false;

    /* A busy quorum queue puts acknowledgements off, and loses them if their channel closes. */
    if (!count_when_settled(errand, queue.text, &counts->parked_count, error))
        return false;
    channel_restart(taker);
    if (!errand_prepare(errand, taker, &topology, error))
        return false;
    if (!count_when_settled(errand, queue.text, &counts->parked_count, error))
        return false;
    return !mover.left_count ||
           FAIL(error, ERROR_BAD_DATA, "%u have properties too large to read", mover.left_count);
}
