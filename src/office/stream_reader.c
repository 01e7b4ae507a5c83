#include "office/stream_reader.h"

#include "amqp/table.h"
#include "base/units.h"
#include "uplink/delivery_reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define OFFSET_ARGUMENT "x-stream-offset"

enum {
    PREFETCH = 4096,
    ACK_INTERVAL = PREFETCH / 8,
    /* Only silence shows that a stream is empty. */
    EMPTY_WAIT_MS = 2000,
};

static const char *const consumer_tags[STREAM_CONSUMER_COUNT] = {
    [STREAM_MAIN] = "main",
    [STREAM_PROBE] = "probe",
    [STREAM_SENTINEL] = "sentinel",
};

static struct channel *channel_of(const struct stream_reader *reader)
{
    return broker_client_channel(reader->client, CLIENT_READER);
}

bool stream_reader_open(struct stream_reader *reader, struct broker_client *client,
                        struct name stream, struct error *error)
{
    *reader = (struct stream_reader){.client = client, .stream = stream, .end_offset = -1};
    return broker_client_prepare_empty(client, CLIENT_READER, error);
}

/* Subscribing */

static void subscribe(struct stream_reader *reader, enum stream_consumer consumer,
                      uint16_t prefetch, amqp_table_entry_t start)
{
    amqp_basic_consume_t consume = {
        .queue = amqp_cstring_bytes(reader->stream.text),
        .consumer_tag = amqp_cstring_bytes(consumer_tags[consumer]),
        .arguments = {.num_entries = 1, .entries = &start},
    };
    reader->first_offsets[consumer] = reader->last_offsets[consumer] = -1;
    channel_send(channel_of(reader), AMQP_BASIC_QOS_METHOD,
                 &(amqp_basic_qos_t){.prefetch_count = prefetch});
    channel_send(channel_of(reader), AMQP_BASIC_CONSUME_METHOD, &consume);
}

static amqp_table_entry_t start_at(const char *place)
{
    return table_text(span_of(OFFSET_ARGUMENT), span_of(place));
}

static void subscribe_at_age(struct stream_reader *reader, enum stream_consumer consumer,
                             uint16_t prefetch, int64_t age_ms)
{
    char age[24];
    snprintf(age, sizeof age, "%" PRId64 "s", (age_ms + SECOND_MS - 1) / SECOND_MS);
    subscribe(reader, consumer, prefetch, start_at(age_ms ? age : "next"));
}

void stream_reader_follow(struct stream_reader *reader, int64_t age_ms,
                          const struct consumer_callbacks *callbacks)
{
    reader->callbacks = callbacks;
    subscribe_at_age(reader, STREAM_MAIN, PREFETCH, age_ms);
}

/* Taking deliveries */

static void take_deliver(struct stream_reader *reader, const amqp_basic_deliver_t *deliver)
{
    for (enum stream_consumer each = 0; each < STREAM_CONSUMER_COUNT; each++)
        if (span_is(span_from_amqp(deliver->consumer_tag), consumer_tags[each]))
            reader->consumer = each;
    reader->key_size = deliver->routing_key.len;
    memcpy(reader->key, deliver->routing_key.bytes, reader->key_size);
    if (reader->consumer != STREAM_MAIN || !reader->callbacks ||
        ++reader->unacknowledged_count < ACK_INTERVAL)
        return;
    /* This takes nothing from a stream. It only lets the broker send more. */
    channel_send(channel_of(reader), AMQP_BASIC_ACK_METHOD,
                 &(amqp_basic_ack_t){.delivery_tag = deliver->delivery_tag, .multiple = true});
    reader->unacknowledged_count = 0;
}

static void end_delivery_if_whole(struct stream_reader *reader)
{
    if (!reader->is_handed_over || reader->missing_bytes)
        return;
    reader->is_handed_over = false;
    reader->callbacks->end_delivery(reader->callbacks->owner);
}

static void take_header(struct stream_reader *reader, const struct frame *frame)
{
    struct delivery delivery = delivery_read(frame);
    int64_t *last_offset = &reader->last_offsets[reader->consumer];
    /* Properties that are too large to read hide the offset too. */
    if (delivery.stream_offset < 0)
        delivery.stream_offset = *last_offset + 1;
    if (*last_offset < 0)
        reader->first_offsets[reader->consumer] = delivery.stream_offset;
    *last_offset = delivery.stream_offset;

    delivery.key = (struct span){reader->key, reader->key_size};
    reader->missing_bytes = frame->body_size;
    reader->is_handed_over = reader->consumer == STREAM_MAIN && reader->callbacks;
    if (reader->is_handed_over)
        reader->callbacks->begin_delivery(reader->callbacks->owner, &delivery);
    end_delivery_if_whole(reader);
}

static void take_body(struct stream_reader *reader, struct span part)
{
    if (!reader->is_handed_over || part.size > reader->missing_bytes)
        return;
    reader->missing_bytes -= part.size;
    reader->callbacks->add_body(reader->callbacks->owner, part);
    end_delivery_if_whole(reader);
}

bool stream_reader_take(struct stream_reader *reader, const struct frame *frame,
                        struct error *error)
{
    if (frame->method == AMQP_BASIC_CANCEL_METHOD)
        return FAIL(error, ERROR_UNAVAILABLE, "the broker has ended the reading of %s",
                    reader->stream.text);
    if (frame->method == AMQP_BASIC_DELIVER_METHOD)
        take_deliver(reader, frame->fields);
    else if (frame->type == AMQP_FRAME_HEADER)
        take_header(reader, frame);
    else if (frame->type == AMQP_FRAME_BODY)
        take_body(reader, frame->body);
    return true;
}

static bool take_next(struct stream_reader *reader, struct frame *frame, struct error *error)
{
    return broker_client_next_soon(reader->client, frame, error) &&
           stream_reader_take(reader, frame, error);
}

static bool take_until(struct stream_reader *reader, amqp_method_number_t method,
                       struct error *error)
{
    struct frame frame;
    do {
        if (!take_next(reader, &frame, error))
            return false;
    } while (frame.method != method);
    return true;
}

static void cancel(const struct stream_reader *reader, enum stream_consumer consumer)
{
    amqp_basic_cancel_t method = {.consumer_tag = amqp_cstring_bytes(consumer_tags[consumer])};
    channel_send(channel_of(reader), AMQP_BASIC_CANCEL_METHOD, &method);
}

/* Finding and reading */

static bool await_sentinel_briefly(struct stream_reader *reader, struct error *error)
{
    int64_t end_ms = broker_client_now_ms(reader->client) + EMPTY_WAIT_MS;
    while (reader->last_offsets[STREAM_SENTINEL] < 0) {
        struct broker_event event;
        enum wait_result result = broker_client_wait(reader->client, &event, end_ms, error);
        if (result != WAIT_EVENT)
            return result == WAIT_TIMED_OUT;
        if (!stream_reader_take(reader, &event.frame, error))
            return false;
    }
    return true;
}

bool stream_reader_find_end(struct stream_reader *reader, struct error *error)
{
    /* The broker sends a chunk in one go, so all of it comes before the answer to the cancel. */
    subscribe(reader, STREAM_SENTINEL, UINT16_MAX, start_at("last"));
    if (!take_until(reader, AMQP_BASIC_CONSUME_OK_METHOD, error) ||
        !await_sentinel_briefly(reader, error))
        return false;
    cancel(reader, STREAM_SENTINEL);
    if (!take_until(reader, AMQP_BASIC_CANCEL_OK_METHOD, error))
        return false;
    reader->end_offset = reader->last_offsets[STREAM_SENTINEL];
    return true;
}

bool stream_reader_find_age(struct stream_reader *reader, int64_t age_ms, int64_t *offset,
                            struct error *error)
{
    *offset = reader->end_offset + 1;
    if (reader->end_offset < 0)
        return true;
    /* The broker serves them in this order, so a probe that has anything to get has it by then. */
    subscribe_at_age(reader, STREAM_PROBE, 1, age_ms);
    subscribe(reader, STREAM_SENTINEL, 1,
              table_number(span_of(OFFSET_ARGUMENT), reader->end_offset));
    struct frame frame;
    while (reader->last_offsets[STREAM_SENTINEL] < 0)
        if (!take_next(reader, &frame, error))
            return false;
    cancel(reader, STREAM_PROBE);
    cancel(reader, STREAM_SENTINEL);
    for (int i = 0; i < 2; i++)
        if (!take_until(reader, AMQP_BASIC_CANCEL_OK_METHOD, error))
            return false;
    if (reader->first_offsets[STREAM_PROBE] >= 0)
        *offset = reader->first_offsets[STREAM_PROBE];
    return true;
}

bool stream_reader_read(struct stream_reader *reader, int64_t first, int64_t last,
                        const struct consumer_callbacks *callbacks, struct error *error)
{
    if (first > last || last > reader->end_offset)
        return true;
    reader->callbacks = callbacks;
    reader->unacknowledged_count = 0;
    subscribe(reader, STREAM_MAIN,
              last - first < PREFETCH ? (uint16_t)(last - first + 1) : PREFETCH,
              first ? table_number(span_of(OFFSET_ARGUMENT), first) : start_at("first"));
    struct frame frame;
    while (reader->last_offsets[STREAM_MAIN] < last || reader->is_handed_over)
        if (!take_next(reader, &frame, error))
            return false;
    reader->callbacks = NULL;
    cancel(reader, STREAM_MAIN);
    return take_until(reader, AMQP_BASIC_CANCEL_OK_METHOD, error);
}
