#include "cli/listen_line.h"

#include "base/json.h"
#include "base/text.h"
#include "runtime/print.h"

#include <inttypes.h>

enum {
    PRINT_AT_BYTES = 16 * 1024,
};

/* A batch tells the times of its last reading only. */
static bool has_own_times(const struct unpacked_batch *batch)
{
    return !batch || batch->number == batch->count;
}

static struct span body_of(const struct heard_message *message, const struct unpacked_batch *batch)
{
    return batch ? batch->line : heard_message_text(message, HEARD_BODY);
}

static void add_delay(struct buffer *line, const char *name, int64_t delay_ms, bool is_known)
{
    if (is_known)
        buffer_printf(line, "%s %6" PRId64 " ms  ", name, delay_ms);
    else
        buffer_printf(line, "%s %6s ms  ", name, "?");
}

static void add_labelled(struct buffer *line, const char *label, struct span text)
{
    buffer_add_text(line, label);
    text_add_printable(line, text);
    buffer_add_text(line, "  ");
}

bool listen_line_print_text(const struct heard_message *message, const struct unpacked_batch *batch,
                            struct error *error)
{
    struct buffer line = {0};
    add_delay(&line, "asked", message->delay_ms, message->delay_ms >= 0);
    add_delay(&line, "measured", message->measured_ms,
              message->is_measured && has_own_times(batch));
    add_labelled(&line, "key=", heard_message_text(message, HEARD_KEY));
    add_labelled(&line, "id=", heard_message_text(message, HEARD_ID));
    if (heard_message_text(message, HEARD_TYPE).size)
        add_labelled(&line, "type=", heard_message_text(message, HEARD_TYPE));
    if (batch)
        buffer_printf(&line, "seq=%" PRId64 "  ", batch->seq);
    if (batch && batch->columns.data)
        add_labelled(&line, "columns=", batch->columns);
    text_add_printable(&line, span_at_most(body_of(message, batch), LISTEN_LINE_SHOWN_BYTES));
    buffer_add_byte(&line, '\n');
    return print_and_free(&line, error);
}

static void add_number(struct buffer *line, const char *lead, int64_t number)
{
    json_number(line, lead, number, number >= 0);
}

/* Unlike json_span(), it writes an empty text as "". */
static void add_string(struct buffer *line, const char *lead, struct span text)
{
    buffer_add_text(line, lead);
    text_add_json(line, text);
}

static void add_times(struct buffer *line, const struct heard_message *message, bool are_own)
{
    add_number(line, ",\"accepted_ms\":", are_own ? message->accepted_ms : DELIVERY_ABSENT);
    add_number(line, ",\"due_ms\":", are_own ? message->due_ms : DELIVERY_ABSENT);
    add_number(line, ",\"deadline_ms\":", are_own ? message->deadline_ms : DELIVERY_ABSENT);
    add_number(line, ",\"uptime_ms\":", are_own ? message->uptime_ms : DELIVERY_ABSENT);
}

static void add_batch(struct buffer *line, const struct heard_message *message,
                      const struct unpacked_batch *batch)
{
    json_count(line, ",\"batch\":{\"number\":", batch->number);
    json_count(line, ",\"count\":", batch->count);
    json_count(line, ",\"size\":", message->body_size);
    json_span(line, ",\"content_encoding\":", heard_message_text(message, HEARD_CONTENT_ENCODING));
    add_number(line, ",\"last\":{\"seq\":", message->seq);
    add_times(line, message, true);
    json_span(line, "}},\"columns\":", batch->columns);
}

static void add_description(struct buffer *line, const struct heard_message *message,
                            const struct unpacked_batch *batch)
{
    add_number(line, "{\"asked_ms\":", message->delay_ms);
    json_number(line, ",\"measured_ms\":", message->measured_ms,
                message->is_measured && has_own_times(batch));
    add_string(line, ",\"key\":", heard_message_text(message, HEARD_KEY));
    add_string(line, ",\"id\":", heard_message_text(message, HEARD_ID));
    add_string(line, ",\"type\":", heard_message_text(message, HEARD_TYPE));
    json_span(line, ",\"app_id\":", heard_message_text(message, HEARD_APP_ID));
    add_number(line, ",\"seq\":", batch ? batch->seq : message->seq);
    add_number(line, ",\"received_ms\":", message->received_ms);
    add_times(line, message, has_own_times(batch));
    json_span(line, ",\"boot\":", heard_message_text(message, HEARD_BOOT));
    json_span(line, ",\"content_type\":", heard_message_text(message, HEARD_CONTENT_TYPE));
    /* A reading has been decoded. */
    json_span(line, ",\"content_encoding\":",
              batch ? span_of("") : heard_message_text(message, HEARD_CONTENT_ENCODING));
    buffer_add_text(line, ",\"headers\":");
    buffer_add(line, heard_message_text(message, HEARD_HEADERS_JSON));
    if (batch)
        add_batch(line, message, batch);
    else
        buffer_add_text(line, ",\"batch\":null,\"columns\":null");
    json_count(line, ",\"size\":", batch ? batch->line.size : message->body_size);
}

/* It prints as it goes, since escaping can make a body six times as large. */
static bool add_long_string(struct buffer *line, const char *lead, struct span bytes,
                            size_t (*add_start)(struct buffer *out, struct span bytes),
                            struct error *error)
{
    buffer_printf(line, "%s\"", lead);
    while (bytes.size) {
        bytes = span_after(bytes, add_start(line, bytes));
        if (line->size >= PRINT_AT_BYTES && !print_and_clear(line, error))
            return false;
    }
    buffer_add_byte(line, '"');
    return true;
}

static bool add_body(struct buffer *line, struct span body, struct error *error)
{
    bool is_text = text_is_utf8(body);
    struct span shown = is_text ? body : span_at_most(body, LISTEN_LINE_SHOWN_BYTES);
    if (!add_long_string(line, ",\"body\":", shown, text_add_json_character, error))
        return false;
    if (is_text)
        return true;
    return add_long_string(line, ",\"body_base64\":", body, text_add_base64_group, error);
}

bool listen_line_print_json(const struct heard_message *message, const struct unpacked_batch *batch,
                            struct error *error)
{
    struct buffer line = {0};
    add_description(&line, message, batch);
    if (!add_body(&line, body_of(message, batch), error)) {
        buffer_free(&line);
        return false;
    }
    buffer_add_text(&line, "}\n");
    return print_and_free(&line, error);
}
