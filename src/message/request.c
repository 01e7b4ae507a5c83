#include "message/request.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define LATEST_TIME_MS ((INT64_C(1) << 48) - 1)

/* Texts first, and then numbers. */
enum field {
    FIELD_ID,
    FIELD_KEY,
    FIELD_TYPE,
    FIELD_CONTENT_TYPE,
    FIELD_CANCELS,
    FIELD_FROM,
    FIELD_DELAY,
    FIELD_AT,
    FIELD_EXPIRE,
    FIELD_SIZE,
    FIELD_COMMAND,
    FIELD_HOLD,
    FIELD_PRIORITY,
    FIELD_HEADER,
    FIELD_FORMAT,
    FIELD_COUNT,
};

static const char field_names[FIELD_COUNT][13] = {
    "id",     "key",  "type",    "content-type", "cancels",  "from",   "delay",  "at",
    "expire", "size", "command", "hold",         "priority", "header", "format",
};

#define BIT(field) (1U << (field))

static const struct {
    char name[7];
    uint8_t required; /* FIELD_COUNT for none */
    uint16_t allowed;
} kinds[REQUEST_KIND_COUNT] = {
    {"send", FIELD_SIZE, (BIT(FIELD_COUNT) - 1) & ~BIT(FIELD_FROM) & ~BIT(FIELD_FORMAT)},
    {"status", FIELD_COUNT, BIT(FIELD_FORMAT)},
    {"list", FIELD_COUNT, BIT(FIELD_FORMAT) | BIT(FIELD_FROM)},
    {"cancel", FIELD_ID, BIT(FIELD_ID) | BIT(FIELD_FROM)},
    {"check", FIELD_COUNT, 0},
};

static const char format_names[FORMAT_COUNT][11] = {"json", "text", "prometheus"};

static bool decode_text(struct span value, char *out, size_t capacity, struct span *text,
                        struct error *error)
{
    size_t size = value.size;
    for (size_t i = 0; i + 2 < value.size; i++) {
        if (value.data[i] == '%') {
            size -= 2;
            i += 2;
        }
    }
    if (size >= capacity)
        return FAIL(error, ERROR_USAGE, "it is too long");
    text->data = out;
    return text_percent_decode(value, out, &text->size) ||
           FAIL(error, ERROR_PROTOCOL, "it has a bad %% escape, or a NUL");
}

static bool add_header(struct request *request, struct span value, struct error *error)
{
    struct span *headers = &request->message.headers;
    char *end = request->headers + headers->size;
    struct span header;
    if (!decode_text(value, end, sizeof request->headers - headers->size, &header, error))
        return false;
    end[header.size] = '\0';
    *headers = (struct span){request->headers, headers->size + header.size + 1};
    return true;
}

static bool set_number(struct message *message, enum field field, struct span value,
                       struct error *error)
{
    int64_t *times[] = {&message->delay_ms, &message->at_ms, &message->expire_ms};
    int64_t largest = field == FIELD_SIZE ? INT32_MAX : field > FIELD_SIZE ? 1 : LATEST_TIME_MS;
    int64_t number;
    if (!span_to_number(value, &number) || number > largest)
        return FAIL(error, ERROR_PROTOCOL, "it is not a number from 0 to %" PRId64, largest);
    if (field == FIELD_SIZE)
        message->body.size = (size_t)number;
    else if (field == FIELD_COMMAND)
        message->target = number ? TARGET_COMMANDS : TARGET_TELEMETRY;
    else if (field == FIELD_HOLD)
        message->is_held = number;
    else
        *times[field - FIELD_DELAY] = number;
    return true;
}

static bool set_field(struct request *request, enum field field, struct span value,
                      struct error *error)
{
    struct message *message = &request->message;
    struct span *texts[] = {&message->id,           &message->key,     &message->type,
                            &message->content_type, &message->cancels, &request->bookmark};
    const size_t slot_bytes = sizeof request->names / COUNT_OF(texts);
    if (field < COUNT_OF(texts))
        return decode_text(value, request->names + field * slot_bytes, slot_bytes, texts[field],
                           error);
    if (field == FIELD_HEADER)
        return add_header(request, value, error);
    if (field == FIELD_PRIORITY)
        return message_parse_priority(value, &message->priority, error);
    if (field != FIELD_FORMAT)
        return set_number(message, field, value, error);
    enum format end = request->kind == REQUEST_STATUS ? FORMAT_COUNT : FORMAT_PROMETHEUS;
    for (request->format = 0; request->format < end; request->format++)
        if (span_is(value, format_names[request->format]))
            return true;
    return FAIL(error, ERROR_PROTOCOL, "it is not json, text or, for a status, prometheus");
}

static bool parse_fields(struct span line, struct request *request, struct error *error)
{
    unsigned seen = BIT(FIELD_COUNT);
    while (line.size) {
        struct span value = span_cut(&line, ' ');
        if (!value.size)
            continue;
        struct span name = span_cut(&value, '=');
        enum field field = 0;
        while (field < FIELD_COUNT && !span_is(name, field_names[field]))
            field++;
        if (!(kinds[request->kind].allowed & BIT(field)))
            return FAIL(error, ERROR_PROTOCOL, "unknown field '%.*s'",
                        SPAN_ARGS(span_at_most(name, 40)));
        if (field != FIELD_HEADER && seen & BIT(field))
            return FAIL(error, ERROR_PROTOCOL, "the field %s is given twice", field_names[field]);
        seen |= BIT(field);
        if (!set_field(request, field, value, error))
            return FAIL_WITHIN(error, "the field %s", field_names[field]);
    }
    unsigned required = kinds[request->kind].required;
    return seen & BIT(required) ||
           FAIL(error, ERROR_PROTOCOL, "the field %s is missing", field_names[required]);
}

bool request_parse(struct span input, struct request *request, struct error *error)
{
    request->size_bytes = 0;
    request->format = FORMAT_JSON;
    request->bookmark = (struct span){0};
    request->message = (struct message){0};
    struct span rest = span_at_most(input, REQUEST_MAX_LINE_BYTES);
    struct span line = span_cut(&rest, '\n');
    if (line.size == REQUEST_MAX_LINE_BYTES)
        return FAIL(error, ERROR_PROTOCOL, "the line is longer than %d bytes",
                    REQUEST_MAX_LINE_BYTES);
    if (line.size == input.size)
        return true;

    size_t line_bytes = line.size + 1;
    if (line.size && line.data[line.size - 1] == '\r')
        line.size--;
    if (!span_is(span_cut(&line, ' '), REQUEST_VERSION))
        return FAIL(error, ERROR_PROTOCOL, "a request starts with " REQUEST_VERSION);
    struct span verb = span_cut(&line, ' ');
    for (request->kind = 0; !span_is(verb, kinds[request->kind].name);)
        if (++request->kind == REQUEST_KIND_COUNT)
            return FAIL(error, ERROR_PROTOCOL,
                        "the request is not send, status, list, cancel or check");
    if (!parse_fields(line, request, error))
        return false;
    request->message.body.data = input.data + line_bytes;
    request->size_bytes = line_bytes + request->message.body.size;
    return true;
}

static void add_text(struct buffer *out, enum field field, struct span text)
{
    if (!text.data)
        return;
    buffer_add_byte(out, ' ');
    buffer_add_text(out, field_names[field]);
    buffer_add_byte(out, '=');
    text_add_percent_encoded(out, text);
}

static void add_number(struct buffer *out, enum field field, int64_t number)
{
    if (number || field == FIELD_SIZE)
        buffer_printf(out, " %s=%" PRId64, field_names[field], number);
}

void request_add_send(struct buffer *out, const struct message *message)
{
    buffer_add_text(out, REQUEST_VERSION " send");
    add_text(out, FIELD_ID, message->id);
    add_text(out, FIELD_KEY, message->key);
    add_text(out, FIELD_TYPE, message->type);
    add_text(out, FIELD_CONTENT_TYPE, message->content_type);
    add_text(out, FIELD_CANCELS, message->cancels);
    for (struct span headers = message->headers; headers.size;)
        add_text(out, FIELD_HEADER, span_cut(&headers, '\0'));
    if (message->priority != PRIORITY_NORMAL)
        add_text(out, FIELD_PRIORITY, span_of(message_priority_name(message->priority)));
    add_number(out, FIELD_COMMAND, message->target == TARGET_COMMANDS);
    add_number(out, FIELD_HOLD, message->is_held);
    add_number(out, FIELD_DELAY, message->delay_ms);
    add_number(out, FIELD_AT, message->at_ms);
    add_number(out, FIELD_EXPIRE, message->expire_ms);
    add_number(out, FIELD_SIZE, (int64_t)message->body.size);
    buffer_add_byte(out, '\n');
    buffer_add(out, message->body);
}

void request_add_query(struct buffer *out, const struct request *request)
{
    buffer_printf(out, REQUEST_VERSION " %s", kinds[request->kind].name);
    add_text(out, FIELD_ID, request->message.id);
    add_text(out, FIELD_FROM, request->bookmark);
    add_text(out, FIELD_FORMAT, span_of(request->format ? format_names[request->format] : NULL));
    buffer_add_byte(out, '\n');
}
