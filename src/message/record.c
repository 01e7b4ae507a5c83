#include "message/record.h"

/* These numbers are stored on flash. */
enum tag {
    TAG_ID = 1,
    TAG_KEY = 2,
    TAG_TYPE = 3,
    TAG_CONTENT_TYPE = 4,
    TAG_HEADERS = 5,
    TAG_PRIORITY = 6,
    TAG_DELAY = 7,
    TAG_AT = 8,
    TAG_EXPIRE = 9,
    TAG_BOOT = 10,
    TAG_UPTIME = 11,
    TAG_WALL = 12,
    TAG_HOLD = 13,
    TAG_CANCELS = 14,
    TAG_CORRELATION_ID = 15,
    TAG_REMEMBER = 16,
    TAG_CONTENT_ENCODING = 17,
    TAG_BATCH = 18,
    TAG_FORMAT = 19,
    TAG_COLUMNS = 20,
    TAG_READINGS = 21,
    TAG_READING_COUNT = 22,
    TAG_SEQ = 23, /* only within TAG_READINGS */
};

void record_add_instant(struct buffer *out, struct instant instant)
{
    fields_add_number(out, TAG_BOOT, instant.boot);
    fields_add_number(out, TAG_UPTIME, (uint64_t)instant.uptime_ms);
    fields_add_number(out, TAG_WALL, (uint64_t)instant.wall_ms);
}

struct instant record_read_instant(struct fields *fields)
{
    struct instant instant = {.boot = fields_number(fields, TAG_BOOT, 8)};
    instant.uptime_ms = fields_time_ms(fields, TAG_UPTIME);
    instant.wall_ms = fields_time_ms(fields, TAG_WALL);
    return instant;
}

void record_add_head(struct buffer *out, const struct message *message)
{
    fields_add_text(out, TAG_ID, message->id);
    fields_add_text(out, TAG_KEY, message->key);
    fields_add_text(out, TAG_TYPE, message->type);
    fields_add_text(out, TAG_CONTENT_TYPE, message->content_type);
    fields_add_text(out, TAG_HEADERS, message->headers);
    fields_add_number(out, TAG_PRIORITY, message->priority);
    fields_add_number(out, TAG_DELAY, (uint64_t)message->delay_ms);
    fields_add_number(out, TAG_AT, (uint64_t)message->at_ms);
    fields_add_number(out, TAG_EXPIRE, (uint64_t)message->expire_ms);
    record_add_instant(out, message->accepted);
    fields_add_number(out, TAG_HOLD, message->is_held);
    fields_add_text(out, TAG_CANCELS, message->cancels);
    fields_add_text(out, TAG_CORRELATION_ID, message->correlation_id);
    fields_add_number(out, TAG_REMEMBER, (uint64_t)message->remember_ms);
    fields_add_text(out, TAG_CONTENT_ENCODING, message->content_encoding);
    fields_add_number(out, TAG_BATCH, (uint64_t)message->batch_ms);
    fields_add_number(out, TAG_FORMAT, message->format);
    fields_add_text(out, TAG_COLUMNS, message->columns);
    fields_add_text(out, TAG_READINGS, message->readings);
    fields_add_number(out, TAG_READING_COUNT, message->reading_count);
    fields_add_end(out);
}

void record_add_reading(struct buffer *out, const struct message *reading)
{
    fields_add_text(out, TAG_ID, reading->id);
    fields_add_number(out, TAG_SEQ, reading->seq);
    fields_add_number(out, TAG_UPTIME, (uint64_t)reading->accepted.uptime_ms);
    fields_add_number(out, TAG_WALL, (uint64_t)reading->accepted.wall_ms);
    fields_add_end(out);
}

bool record_take_reading(struct span *readings, struct message *reading)
{
    struct fields fields;
    fields_read(&fields, *readings);
    *readings = fields.body;
    reading->id = fields.values[TAG_ID];
    reading->seq = fields_number(&fields, TAG_SEQ, 8);
    reading->accepted.uptime_ms = fields_time_ms(&fields, TAG_UPTIME);
    reading->accepted.wall_ms = fields_time_ms(&fields, TAG_WALL);
    return !fields.is_broken;
}

bool record_decode(struct span record, struct message *message)
{
    struct fields fields;
    fields_read(&fields, record);
    const struct span *values = fields.values;
    *message = (struct message){
        .id = values[TAG_ID],
        .key = values[TAG_KEY].data ? values[TAG_KEY] : span_of(""),
        .type = values[TAG_TYPE],
        .content_type = values[TAG_CONTENT_TYPE],
        .content_encoding = values[TAG_CONTENT_ENCODING],
        .columns = values[TAG_COLUMNS],
        .readings = values[TAG_READINGS],
        .cancels = values[TAG_CANCELS],
        .correlation_id = values[TAG_CORRELATION_ID],
        .headers = values[TAG_HEADERS],
        .body = fields.body,
    };
    message->priority = (enum priority)fields_number(&fields, TAG_PRIORITY, 1);
    message->is_held = fields_number(&fields, TAG_HOLD, 1) != 0;
    message->delay_ms = fields_time_ms(&fields, TAG_DELAY);
    message->at_ms = fields_time_ms(&fields, TAG_AT);
    message->expire_ms = fields_time_ms(&fields, TAG_EXPIRE);
    message->remember_ms = fields_time_ms(&fields, TAG_REMEMBER);
    message->batch_ms = fields_time_ms(&fields, TAG_BATCH);
    message->format = (enum line_format)fields_number(&fields, TAG_FORMAT, 1);
    message->reading_count = (unsigned)fields_number(&fields, TAG_READING_COUNT, 2);
    message->accepted = record_read_instant(&fields);
    return !fields.is_broken && message->priority < PRIORITY_COUNT &&
           message->format < LINE_FORMAT_COUNT && message_fits_amqp(message);
}
