/* Reads a RabbitMQ stream over AMQP, on a client's reader channel.
 *
 * AMQP tells neither where a stream ends, nor when a message was added to it. But a consumer can
 * start at the last chunk, or at an age, and each delivery has its offset. So the reader finds both
 * out with consumers that last for one delivery. */
#ifndef TARRY_OFFICE_STREAM_READER_H
#define TARRY_OFFICE_STREAM_READER_H

#include "office/broker_client.h"
#include "uplink/consumer_callbacks.h"

enum stream_consumer {
    STREAM_MAIN,     /* its deliveries go to the callbacks */
    STREAM_PROBE,    /* starts at an age */
    STREAM_SENTINEL, /* starts at the end, so that it always gets a delivery */
    STREAM_CONSUMER_COUNT,
};

struct stream_reader {
    struct broker_client *client;
    struct name stream;
    const struct consumer_callbacks *callbacks;
    int64_t end_offset; /* of the last message when it looked; -1 if there was none */

    /* Of each consumer's deliveries; -1 before the first. */
    int64_t first_offsets[STREAM_CONSUMER_COUNT];
    int64_t last_offsets[STREAM_CONSUMER_COUNT];
    unsigned unacknowledged_count;

    /* Of the delivery that is arriving. */
    enum stream_consumer consumer;
    bool is_handed_over;
    uint64_t missing_bytes;
    size_t key_size;
    char key[MESSAGE_MAX_NAME_BYTES];
};

bool stream_reader_open(struct stream_reader *reader, struct broker_client *client,
                        struct name stream, struct error *error);

/* Subscribes to what is at most `age_ms` old, and to all that follows. With 0, it is only what
 * follows. Pass each frame to stream_reader_take(), which fails if the broker ends that. */
void stream_reader_follow(struct stream_reader *reader, int64_t age_ms,
                          const struct consumer_callbacks *callbacks);
bool stream_reader_take(struct stream_reader *reader, const struct frame *frame,
                        struct error *error);

/* The two after it need this first. */
bool stream_reader_find_end(struct stream_reader *reader, struct error *error);
/* Gives the offset of the first message that is at most that old, by the broker's clock. If there
 * is none, it is past the end. */
bool stream_reader_find_age(struct stream_reader *reader, int64_t age_ms, int64_t *offset,
                            struct error *error);
/* Reads these offsets and those between. It reads nothing if `last` is past the end. */
bool stream_reader_read(struct stream_reader *reader, int64_t first, int64_t last,
                        const struct consumer_callbacks *callbacks, struct error *error);

#endif
