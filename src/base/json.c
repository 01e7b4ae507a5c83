#include "base/json.h"

#include "base/text.h"

#include <inttypes.h>

void json_text(struct buffer *out, const char *lead, const char *text)
{
    buffer_add_text(out, lead);
    if (text)
        text_add_json(out, span_of(text));
    else
        buffer_add_text(out, "null");
}

void json_span(struct buffer *out, const char *lead, struct span text)
{
    buffer_add_text(out, lead);
    if (text.size)
        text_add_json(out, text);
    else
        buffer_add_text(out, "null");
}

void json_flag(struct buffer *out, const char *lead, bool flag)
{
    buffer_printf(out, "%s%s", lead, flag ? "true" : "false");
}

void json_count(struct buffer *out, const char *lead, uint64_t count)
{
    buffer_printf(out, "%s%" PRIu64, lead, count);
}

void json_number(struct buffer *out, const char *lead, int64_t number, bool is_known)
{
    if (is_known)
        buffer_printf(out, "%s%" PRId64, lead, number);
    else
        buffer_printf(out, "%snull", lead);
}
