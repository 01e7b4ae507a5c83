#include "message/message.h"

#include "base/text.h"
#include "platform/random.h"

#include <string.h>
#include <strings.h>

static bool check_name(struct span name, const char *what, struct error *error)
{
    if (!name.size)
        return true;
    if (name.size > MESSAGE_MAX_NAME_BYTES)
        return FAIL(error, ERROR_USAGE, "the %s is longer than %d bytes", what,
                    MESSAGE_MAX_NAME_BYTES);
    if (!text_is_plain(name))
        return FAIL(error, ERROR_USAGE, "the %s is not UTF-8, or has a control character", what);
    return true;
}

static bool steers_routing_or_time(struct span name)
{
    static const char *const reserved[] = {"CC", "BCC", "x-death", "x-delay", "delay-", "tarry-"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        size_t size = strlen(reserved[i]);
        bool is_prefix = reserved[i][size - 1] == '-';
        struct span compared = is_prefix ? span_at_most(name, size) : name;
        if (compared.size == size && strncasecmp(compared.data, reserved[i], size) == 0)
            return true;
    }
    return false;
}

static bool has_header(struct span headers, struct span wanted)
{
    struct span name;
    struct span value;
    while (message_next_header(&headers, &name, &value))
        if (span_equals(name, wanted))
            return true;
    return false;
}

static bool check_headers(struct span headers, size_t *encoded_bytes, struct error *error)
{
    struct span name;
    struct span value;
    int count = 0;
    while (message_next_header(&headers, &name, &value)) {
        count++;
        if (count > MESSAGE_MAX_HEADERS)
            return FAIL(error, ERROR_USAGE, "there are more than %d headers", MESSAGE_MAX_HEADERS);
        if (!check_name(name, "name of a header", error))
            return false;
        if (!name.size || value.data != name.data + name.size + 1)
            return FAIL(error, ERROR_USAGE, "a header is written NAME=VALUE");
        if (steers_routing_or_time(name))
            return FAIL(error, ERROR_USAGE,
                        "the header %.*s is reserved: it steers routing or time", SPAN_ARGS(name));
        if (has_header(headers, name))
            return FAIL(error, ERROR_USAGE, "the header %.*s is given twice", SPAN_ARGS(name));
        /* AMQP adds two lengths and a type. */
        *encoded_bytes += name.size + value.size + 6;
    }
    return true;
}

struct span message_line(const struct message *message)
{
    struct span line = message->body;
    if (line.size && line.data[line.size - 1] == '\n')
        line.size--;
    if (line.size && line.data[line.size - 1] == '\r')
        line.size--;
    return line;
}

static bool expires_before_its_batch(const struct message *message)
{
    if (!message->expire_ms || (message->at_ms && !message->accepted.wall_ms))
        return false;
    int64_t due_in_ms =
        message->at_ms ? message->at_ms - message->accepted.wall_ms : message->delay_ms;
    return due_in_ms + message->expire_ms <= message->batch_ms;
}

static bool check_batching(const struct message *message, struct error *error)
{
    if (!TARRY_WITH_BATCHES)
        return FAIL(error, ERROR_USAGE, "this build of tarry leaves batches out");
    if (message->batch_ms > MESSAGE_MAX_BATCH_MS)
        return FAIL(error, ERROR_USAGE, "the time to wait for a batch is longer than 7d");
    if (message_needs_sender(message))
        return FAIL(error, ERROR_USAGE, "a command cannot be batched");
    if (message->content_encoding.size)
        return FAIL(error, ERROR_USAGE, "a body with a content encoding cannot be batched");
    if (expires_before_its_batch(message))
        return FAIL(error, ERROR_USAGE, "the reading would expire while it waits for its batch");
    if (message->body.size > MESSAGE_MAX_BATCHED_BYTES)
        return FAIL(error, ERROR_BAD_DATA, "a batched reading is at most %d bytes",
                    MESSAGE_MAX_BATCHED_BYTES);
    if (message->body.data && span_find(message_line(message), span_of("\n")))
        return FAIL(error, ERROR_BAD_DATA, "a batched reading is one line, and this has several");
    return true;
}

static bool check_times(const struct message *message, struct error *error)
{
    if (message->remember_ms > MESSAGE_MAX_DELAY_MS)
        return FAIL(error, ERROR_USAGE, "the time to remember is longer than 3650d");
    if (message->delay_ms && message->at_ms)
        return FAIL(error, ERROR_USAGE, "a message has a delay or a time, not both");

    const int64_t year_10000_ms = INT64_C(253402300800000);
    int64_t now_ms = message->accepted.wall_ms;
    if (message->at_ms >= year_10000_ms ||
        (now_ms && message->at_ms - now_ms > MESSAGE_MAX_DELAY_MS))
        return FAIL(error, ERROR_USAGE, "the time is more than 3650d ahead");
    if (message->delay_ms > MESSAGE_MAX_DELAY_MS || message->expire_ms > MESSAGE_MAX_DELAY_MS)
        return FAIL(error, ERROR_USAGE, "the %s is longer than 3650d",
                    message->delay_ms > MESSAGE_MAX_DELAY_MS ? "delay" : "expiry");
    return true;
}

bool message_check(const struct message *message, struct error *error)
{
    size_t encoded_bytes = message->id.size + message->type.size + message->content_type.size +
                           message->content_encoding.size;
    if (!check_name(message->id, "id", error) || !check_name(message->key, "key", error) ||
        !check_name(message->type, "type", error) ||
        !check_name(message->content_type, "content type", error) ||
        !check_name(message->content_encoding, "content encoding", error) ||
        !check_name(message->cancels, "id to cancel", error) ||
        !check_headers(message->headers, &encoded_bytes, error))
        return false;
    if (encoded_bytes > MESSAGE_MAX_PROPERTIES_BYTES)
        return FAIL(error, ERROR_USAGE, "the headers and other properties take more than %d bytes",
                    MESSAGE_MAX_PROPERTIES_BYTES);
    if ((message->id.data && !message->id.size) ||
        (message->cancels.data && !message->cancels.size))
        return FAIL(error, ERROR_USAGE, "the id is empty");
    if (message->correlation_id.size > MESSAGE_MAX_NAME_BYTES)
        return FAIL(error, ERROR_USAGE, "the correlation id is longer than %d bytes",
                    MESSAGE_MAX_NAME_BYTES);
    if (message->is_held && (message->cancels.data || (!message->delay_ms && !message->at_ms)))
        return FAIL(error, ERROR_USAGE, "only a command with a delay or a time can be held");
    if (message->remember_ms && !message->cancels.size)
        return FAIL(error, ERROR_USAGE, "only a cancel notice has a time to be remembered for");
    if (!check_times(message, error))
        return false;
    if (message->readings.size || message->reading_count)
        return FAIL(error, ERROR_USAGE, "only the agent makes batches");
    if (message->columns.size > MESSAGE_MAX_PROPERTIES_BYTES)
        return FAIL(error, ERROR_USAGE, "the names of the fields take more than %d bytes",
                    MESSAGE_MAX_PROPERTIES_BYTES);
    return !message->batch_ms || check_batching(message, error);
}

bool message_fits_amqp(const struct message *message)
{
    const struct span names[] = {message->id,
                                 message->key,
                                 message->type,
                                 message->content_type,
                                 message->content_encoding,
                                 message->cancels,
                                 message->correlation_id};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].size > MESSAGE_MAX_NAME_BYTES)
            return false;

    struct span headers = message->headers;
    struct span name;
    struct span value;
    for (int count = 1; message_next_header(&headers, &name, &value); count++)
        if (count > MESSAGE_MAX_HEADERS || name.size > MESSAGE_MAX_NAME_BYTES)
            return false;
    return message->headers.size <= MESSAGE_MAX_PROPERTIES_BYTES;
}

bool message_needs_sender(const struct message *message)
{
    return message->target == TARGET_COMMANDS || message->is_held || message->cancels.size;
}

bool message_is_for_history(const struct message *message)
{
    return message->target == TARGET_TELEMETRY &&
           (span_is(message->type, RESULT_TYPE) || span_is(message->type, HEALTH_TYPE));
}

bool message_next_header(struct span *headers, struct span *name, struct span *value)
{
    if (!headers->size)
        return false;
    *value = span_cut(headers, '\0');
    *name = span_cut(value, '=');
    return true;
}

const char *message_priority_name(enum priority priority)
{
    static const char *const names[PRIORITY_COUNT] = {
        [PRIORITY_NORMAL] = "normal",
        [PRIORITY_HIGH] = "high",
        [PRIORITY_LOW] = "low",
    };
    return names[priority];
}

bool message_parse_priority(struct span name, enum priority *priority, struct error *error)
{
    for (enum priority candidate = 0; candidate < PRIORITY_COUNT; candidate++) {
        if (span_is(name, message_priority_name(candidate))) {
            *priority = candidate;
            return true;
        }
    }
    return FAIL(error, ERROR_USAGE, "the priority is high, normal or low");
}

struct message_id message_make_id(void)
{
    /* No i, l, o or u, so that an id can be read out over the phone. */
    static const char digits[] = "0123456789abcdefghjkmnpqrstvwxyz";
    struct message_id id = {0};
    random_fill(id.text, sizeof id.text - 1);
    for (size_t i = 0; i < sizeof id.text - 1; i++)
        id.text[i] = digits[(unsigned char)id.text[i] % 32];
    return id;
}
