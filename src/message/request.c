#include "message/request.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define LATEST_TIME_MS ((INT64_C(1) << 48) - 1)

/* Names are looked up in this order, so the most usual come first. */
enum field {
    FIELD_SIZE,
    FIELD_ID,
    FIELD_KEY,
    FIELD_TYPE,
    FIELD_CONTENT_TYPE,
    FIELD_CONTENT_ENCODING,
    FIELD_CANCELS,
    FIELD_FROM,
    FIELD_DELAY,
    FIELD_AT,
    FIELD_EXPIRE,
    FIELD_REMEMBER,
    FIELD_BATCH,
    FIELD_COMMAND,
    FIELD_HOLD,
    FIELD_PRIORITY,
    FIELD_HEADER,
    FIELD_FORMAT,
    FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {
    [FIELD_ID] = "id",           [FIELD_KEY] = "key",
    [FIELD_TYPE] = "type",       [FIELD_CONTENT_TYPE] = "content-type",
    [FIELD_CANCELS] = "cancels", [FIELD_FROM] = "from",
    [FIELD_DELAY] = "delay",     [FIELD_AT] = "at",
    [FIELD_EXPIRE] = "expire",   [FIELD_REMEMBER] = "remember",
    [FIELD_SIZE] = "size",       [FIELD_COMMAND] = "command",
    [FIELD_HOLD] = "hold",       [FIELD_PRIORITY] = "priority",
    [FIELD_HEADER] = "header",   [FIELD_FORMAT] = "format",
    [FIELD_BATCH] = "batch",     [FIELD_CONTENT_ENCODING] = "content-encoding",
};

/* A set of fields has one bit for each. */
#define BIT(field) (1U << (field))
#define ALL_FIELDS (BIT(FIELD_COUNT) - 1)

static const struct {
    const char *name;
    unsigned allowed;
    unsigned required;
} kinds[REQUEST_KIND_COUNT] = {
    [REQUEST_SEND] = {.name = "send",
                      .allowed = ALL_FIELDS & ~(BIT(FIELD_FROM) | BIT(FIELD_FORMAT)),
                      .required = BIT(FIELD_SIZE)},
    [REQUEST_STATUS] = {.name = "status", .allowed = BIT(FIELD_FORMAT)},
    [REQUEST_LIST] = {.name = "list", .allowed = BIT(FIELD_FORMAT) | BIT(FIELD_FROM)},
    [REQUEST_CANCEL] = {.name = "cancel",
                        .allowed = BIT(FIELD_ID) | BIT(FIELD_FROM),
                        .required = BIT(FIELD_ID)},
    [REQUEST_CHECK] = {.name = "check"},
    [REQUEST_RELOAD] = {.name = "reload"},
};

static const char *const format_names[FORMAT_COUNT] = {
    [FORMAT_JSON] = "json",
    [FORMAT_TEXT] = "text",
    [FORMAT_PROMETHEUS] = "prometheus",
};

static size_t decoded_size(struct span value)
{
    size_t size = value.size;
    for (size_t i = 0; i + 2 < value.size; i++) {
        if (value.data[i] == '%') {
            size -= 2;
            i += 2;
        }
    }
    return size;
}

static bool decode_text(struct span value, char *out, size_t capacity, struct span *text,
                        struct error *error)
{
    if (value.size >= capacity && decoded_size(value) >= capacity)
        return FAIL(error, ERROR_USAGE, "it is too long");
    text->data = out;
    if (!text_percent_decode(value, out, &text->size))
        return FAIL(error, ERROR_PROTOCOL, "it has a bad %% escape, or a NUL");
    return true;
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

/* Decodes a name into the unused part of `request->names`. */
static bool read_name(struct request *request, struct span value, struct span *name,
                      struct error *error)
{
    size_t capacity = sizeof request->names - request->names_bytes;
    if (capacity > MESSAGE_MAX_NAME_BYTES + 1)
        capacity = MESSAGE_MAX_NAME_BYTES + 1;
    if (!decode_text(value, request->names + request->names_bytes, capacity, name, error))
        return false;
    request->names_bytes += name->size;
    return true;
}

static bool read_number(struct span value, int64_t largest, int64_t *number, struct error *error)
{
    if (!span_to_number(value, number) || *number > largest)
        return FAIL(error, ERROR_PROTOCOL, "it is not a number from 0 to %" PRId64, largest);
    return true;
}

static bool read_format(struct request *request, struct span value, struct error *error)
{
    for (enum format format = 0; format < FORMAT_COUNT; format++) {
        bool is_allowed = format != FORMAT_PROMETHEUS || request->kind == REQUEST_STATUS;
        if (is_allowed && span_is(value, format_names[format])) {
            request->format = format;
            return true;
        }
    }
    return FAIL(error, ERROR_PROTOCOL, "it is not json, text or, for a status, prometheus");
}

static bool set_field(struct request *request, enum field field, struct span value,
                      struct error *error)
{
    struct message *message = &request->message;
    int64_t number;
    switch (field) {
    case FIELD_ID:
        return read_name(request, value, &message->id, error);
    case FIELD_KEY:
        return read_name(request, value, &message->key, error);
    case FIELD_TYPE:
        return read_name(request, value, &message->type, error);
    case FIELD_CONTENT_TYPE:
        return read_name(request, value, &message->content_type, error);
    case FIELD_CONTENT_ENCODING:
        return read_name(request, value, &message->content_encoding, error);
    case FIELD_CANCELS:
        return read_name(request, value, &message->cancels, error);
    case FIELD_FROM:
        return read_name(request, value, &request->bookmark, error);
    case FIELD_DELAY:
        return read_number(value, LATEST_TIME_MS, &message->delay_ms, error);
    case FIELD_AT:
        return read_number(value, LATEST_TIME_MS, &message->at_ms, error);
    case FIELD_EXPIRE:
        return read_number(value, LATEST_TIME_MS, &message->expire_ms, error);
    case FIELD_REMEMBER:
        return read_number(value, LATEST_TIME_MS, &message->remember_ms, error);
    case FIELD_BATCH:
        return read_number(value, LATEST_TIME_MS, &message->batch_ms, error);
    case FIELD_SIZE:
        if (!read_number(value, INT32_MAX, &number, error))
            return false;
        message->body.size = (size_t)number;
        return true;
    case FIELD_COMMAND:
        if (!read_number(value, 1, &number, error))
            return false;
        message->target = number == 1 ? TARGET_COMMANDS : TARGET_TELEMETRY;
        return true;
    case FIELD_HOLD:
        if (!read_number(value, 1, &number, error))
            return false;
        message->is_held = number == 1;
        return true;
    case FIELD_PRIORITY:
        return message_parse_priority(value, &message->priority, error);
    case FIELD_HEADER:
        return add_header(request, value, error);
    case FIELD_FORMAT:
        return read_format(request, value, error);
    case FIELD_COUNT:
        break;
    }
    return FAIL(error, ERROR_INTERNAL, "there is no such field");
}

static bool find_field(enum request_kind kind, struct span name, enum field *found)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if ((kinds[kind].allowed & BIT(field)) && span_is(name, field_names[field])) {
            *found = field;
            return true;
        }
    }
    return false;
}

static bool find_kind(struct span name, enum request_kind *found)
{
    for (enum request_kind kind = 0; kind < REQUEST_KIND_COUNT; kind++) {
        if (span_is(name, kinds[kind].name)) {
            *found = kind;
            return true;
        }
    }
    return false;
}

static bool parse_fields(struct span line, struct request *request, struct error *error)
{
    unsigned seen = 0;
    while (line.size) {
        struct span value = span_cut(&line, ' ');
        if (!value.size)
            continue;
        struct span name = span_cut(&value, '=');
        enum field field;
        if (!find_field(request->kind, name, &field))
            return FAIL(error, ERROR_PROTOCOL, "unknown field '%.*s'",
                        SPAN_ARGS(span_at_most(name, 40)));
        if (field != FIELD_HEADER && seen & BIT(field))
            return FAIL(error, ERROR_PROTOCOL, "the field %.*s is given twice", SPAN_ARGS(name));
        seen |= BIT(field);
        if (!set_field(request, field, value, error))
            return FAIL_WITHIN(error, "the field %.*s", SPAN_ARGS(name));
    }
    unsigned missing = kinds[request->kind].required & ~seen;
    if (missing)
        return FAIL(error, ERROR_PROTOCOL, "the field %s is missing",
                    field_names[__builtin_ctz(missing)]);
    return true;
}

bool request_parse(struct span input, struct request *request, struct error *error)
{
    request->size_bytes = 0;
    request->names_bytes = 0;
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
    if (!find_kind(span_cut(&line, ' '), &request->kind))
        return FAIL(error, ERROR_PROTOCOL,
                    "the request is not send, status, list, cancel or check");
    if (!parse_fields(line, request, error))
        return false;
    request->size_bytes = line_bytes + request->message.body.size;
    if (request->size_bytes <= input.size)
        request->message.body.data = input.data + line_bytes;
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
    add_text(out, FIELD_CONTENT_ENCODING, message->content_encoding);
    add_text(out, FIELD_CANCELS, message->cancels);
    for (struct span headers = message->headers; headers.size;)
        add_text(out, FIELD_HEADER, span_cut(&headers, '\0'));
    if (message->priority != PRIORITY_NORMAL)
        add_text(out, FIELD_PRIORITY, span_of(message_priority_name(message->priority)));
    if (message->target == TARGET_COMMANDS)
        add_number(out, FIELD_COMMAND, 1);
    if (message->is_held)
        add_number(out, FIELD_HOLD, 1);
    add_number(out, FIELD_DELAY, message->delay_ms);
    add_number(out, FIELD_AT, message->at_ms);
    add_number(out, FIELD_EXPIRE, message->expire_ms);
    add_number(out, FIELD_REMEMBER, message->remember_ms);
    add_number(out, FIELD_BATCH, message->batch_ms);
    add_number(out, FIELD_SIZE, (int64_t)message->body.size);
    buffer_add_byte(out, '\n');
    buffer_add(out, message->body);
}

void request_add_query(struct buffer *out, const struct request *request)
{
    buffer_printf(out, REQUEST_VERSION " %s", kinds[request->kind].name);
    add_text(out, FIELD_ID, request->message.id);
    add_text(out, FIELD_FROM, request->bookmark);
    if (request->format != FORMAT_JSON)
        add_text(out, FIELD_FORMAT, span_of(format_names[request->format]));
    buffer_add_byte(out, '\n');
}
