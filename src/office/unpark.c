#include "office/unpark.h"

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
    struct channel *reader;
    struct channel *sender;
    const char *exchange;
    struct unpark_counts *counts;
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

/* With these headers the broker would drop the message as a cycle, delay it again, or copy it
 * elsewhere. */
static bool is_routing_header(struct span name)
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
    amqp_basic_properties_t properties = *frame->properties;
    amqp_table_t *headers = &properties.headers;
    int count = properties._flags & AMQP_BASIC_HEADERS_FLAG ? headers->num_entries : 0;
    headers->num_entries = 0;
    for (int i = 0; i < count; i++)
        if (!is_routing_header(span_from_amqp(headers->entries[i].key)))
            headers->entries[headers->num_entries++] = headers->entries[i];

    amqp_basic_publish_t method = {
        .exchange = amqp_cstring_bytes(mover->exchange),
        .routing_key = {.len = mover->key_size, .bytes = mover->key},
        .mandatory = true,
    };
    channel_send(mover->sender, AMQP_BASIC_PUBLISH_METHOD, &method);
    channel_send_properties(mover->sender, &properties, frame->body_size);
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
        channel_send_ack(mover->reader, mover->delivery_tag);
        mover->counts->probe_count++;
    } else {
        mover->publish_tag++;
        *move =
            (struct move){.delivery_tag = mover->delivery_tag, .publish_tag = mover->publish_tag};
        mover->is_moving = true;
        publish(mover, frame);
    }
}

static void take_confirm(struct mover *mover, const amqp_basic_ack_t *ack)
{
    for (struct move *move = mover->moves; move < mover->moves + WINDOW; move++) {
        if (move->delivery_tag && (move->publish_tag == ack->delivery_tag ||
                                   (ack->multiple && move->publish_tag < ack->delivery_tag))) {
            channel_send_ack(mover->reader, move->delivery_tag);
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
        channel_send_body(mover->sender, frame->body);
    }
    return true;
}

static bool has_more_to_move(const struct mover *mover)
{
    const struct unpark_counts *counts = mover->counts;
    return counts->moved_count + counts->probe_count + mover->left_count < counts->found_count &&
           mover->left_count < WINDOW;
}

static bool move_all(struct broker_client *client, struct mover *mover, struct error *error)
{
    while (has_more_to_move(mover)) {
        struct frame frame;
        if (!broker_client_next_soon(client, &frame, error))
            return false;
        if (!take(mover, &frame, error))
            return false;
    }
    return true;
}

/* It counts until two counts agree, since a busy broker's count lags behind. */
static bool count_when_settled(struct broker_client *client, const char *queue, uint32_t *count,
                               struct error *error)
{
    uint32_t previous = UINT32_MAX;
    for (int i = 0; i < MOST_COUNTS; i++) {
        if (i && !broker_client_pause(client, SETTLE_MS, error))
            return false;
        if (!broker_client_count_messages(client, queue, count, error))
            return false;
        if (*count == previous)
            break;
        previous = *count;
    }
    return true;
}

/* Gives back what was delivered and not moved, and counts what is parked then. */
static bool count_the_rest(struct broker_client *client, const char *queue, uint32_t *count,
                           struct error *error)
{
    /* A busy quorum queue puts acknowledgements off, and loses them if their channel closes. */
    if (!count_when_settled(client, queue, count, error))
        return false;
    channel_restart(broker_client_channel(client, CLIENT_READER), WINDOW);
    if (!broker_client_prepare_again(client, CLIENT_READER, error))
        return false;
    return count_when_settled(client, queue, count, error);
}

static bool prepare_channels(struct broker_client *client, const struct destination *destination,
                             struct error *error)
{
    struct channel_plan plan = {.topology = {.destination = destination, .is_queue_alone = true},
                                .prefetch = WINDOW};
    const struct channel_memory no_memory = {0};
    if (!broker_client_prepare(client, CLIENT_READER, plan, no_memory, error))
        return false;
    plan.prefetch = 0;
    return broker_client_prepare(client, CLIENT_SENDER, plan, no_memory, error);
}

bool unpark_messages(struct broker_client *client, const struct destination *destination,
                     struct unpark_counts *counts, struct error *error)
{
    struct name queue = destination_name(destination, ".parked");
    if (!prepare_channels(client, destination, error))
        return false;
    if (!broker_client_count_messages(client, queue.text, &counts->found_count, error))
        return false;
    if (!counts->found_count)
        return true;

    struct mover mover = {
        .reader = broker_client_channel(client, CLIENT_READER),
        .sender = broker_client_channel(client, CLIENT_SENDER),
        .exchange = destination->exchange,
        .counts = counts,
    };
    channel_send_consume(mover.reader, queue.text);
    if (!move_all(client, &mover, error))
        return false;
    if (!count_the_rest(client, queue.text, &counts->parked_count, error))
        return false;
    if (mover.left_count)
        return FAIL(error, ERROR_BAD_DATA, "%u have properties too large to read",
                    mover.left_count);
    return true;
}
