#include "message/record.h"

#include "base/binary.h"

enum tag {
    TAG_BODY,
    TAG_ID,
    TAG_KEY,
    TAG_TYPE,
    TAG_CONTENT_TYPE,
    TAG_HEADERS,
    TAG_PRIORITY,
    TAG_DELAY,
    TAG_AT,
    TAG_EXPIRE,
    TAG_BOOT,
    TAG_UPTIME,
    TAG_WALL,
};

enum {
    LONG_SIZE_MARK = 255,
};

static void add_text(struct buffer *out, enum tag tag, struct span text)
{
    if (!text.size)
        return;
    char head[4] = {(char)tag, (char)(text.size < LONG_SIZE_MARK ? text.size : LONG_SIZE_MARK)};
    binary_put(head + 2, 2, text.size);
    buffer_add(out, (struct span){head, text.size < LONG_SIZE_MARK ? 2 : 4});
    buffer_add(out, text);
}

static void add_number(struct buffer *out, enum tag tag, uint64_t number)
{
    char bytes[8];
    struct span text = {bytes, sizeof bytes};
    binary_put(bytes, sizeof bytes, number);
    while (text.size && !bytes[text.size - 1])
        text.size--;
    add_text(out, tag, text);
}

void record_add_head(struct buffer *out, const struct message *message)
{
    add_text(out, TAG_ID, message->id);
    add_text(out, TAG_KEY, message->key);
    add_text(out, TAG_TYPE, message->type);
    add_text(out, TAG_CONTENT_TYPE, message->content_type);
    add_text(out, TAG_HEADERS, message->headers);
    add_number(out, TAG_PRIORITY, message->priority);
    add_number(out, TAG_DELAY, (uint64_t)message->delay_ms);
    add_number(out, TAG_AT, (uint64_t)message->at_ms);
    add_number(out, TAG_EXPIRE, (uint64_t)message->expire_ms);
    add_number(out, TAG_BOOT, message->accepted.boot);
    add_number(out, TAG_UPTIME, (uint64_t)message->accepted.uptime_ms);
    add_number(out, TAG_WALL, (uint64_t)message->accepted.wall_ms);
    buffer_add_byte(out, TAG_BODY);
}

static bool take(struct span *record, size_t size, struct span *taken)
{
    *taken = span_at_most(*record, size);
    *record = span_after(*record, taken->size);
    return taken->size == size;
}

static bool take_number(struct span *record, size_t size, size_t *number)
{
    struct span bytes;
    bool whole = take(record, size, &bytes);
    *number = (size_t)binary_get(bytes.data, bytes.size);
    return whole;
}

/* Six bytes hold 8,900 years, and keep every sum of times from overflowing. */
static bool get_time(struct span value, int64_t *time_ms)
{
    *time_ms = (int64_t)binary_get(value.data, span_at_most(value, 6).size);
    return value.size <= 6;
}

static bool set_field(struct message *message, size_t tag, struct span value)
{
    struct span *texts[] = {&message->id, &message->key, &message->type, &message->content_type,
                            &message->headers};
    switch (tag) {
    case TAG_PRIORITY:
        message->priority = (enum priority)binary_get(value.data, value.size);
        return value.size == 1 && message->priority < PRIORITY_COUNT;
    case TAG_DELAY:
        return get_time(value, &message->delay_ms);
    case TAG_AT:
        return get_time(value, &message->at_ms);
    case TAG_EXPIRE:
        return get_time(value, &message->expire_ms);
    case TAG_BOOT:
        message->accepted.boot = binary_get(value.data, value.size);
        return value.size <= 8;
    case TAG_UPTIME:
        return get_time(value, &message->accepted.uptime_ms);
    case TAG_WALL:
        return get_time(value, &message->accepted.wall_ms);
    default:
        if (tag <= TAG_HEADERS)
            *texts[tag - TAG_ID] = value;
        return true;
    }
}

bool record_decode(struct span record, struct message *message)
{
    *message = (struct message){.key = span_of("")};
    for (;;) {
        size_t tag;
        size_t size;
        struct span value;
        if (!take_number(&record, 1, &tag))
            return false;
        if (tag == TAG_BODY)
            break;
        if (!take_number(&record, 1, &size) ||
            (size == LONG_SIZE_MARK && !take_number(&record, 2, &size)) ||
            !take(&record, size, &value) || !set_field(message, tag, value))
            return false;
    }
    message->body = record;
    struct error unused;
    return message_check(message, &unused);
}
