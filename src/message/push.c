#include "message/push.h"

#include <inttypes.h>

#define FIRST_WORD "tarry-push/1"
#define LATEST_MS (INT64_C(1) << 47)

const char *push_part_name(enum push_part part)
{
    static const char *const names[PUSH_PART_COUNT] = {
        [PUSH_SETTINGS] = "settings",
        [PUSH_CA] = "ca",
        [PUSH_CERT] = "cert",
        [PUSH_PASSWORD] = "password",
    };
    return names[part];
}

bool push_check(const struct push *push, struct error *error)
{
    int count = 0;
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++)
        if (push->parts[part].data)
            count++;
    if (push->is_spare && (count != 1 || !push->parts[PUSH_PASSWORD].data || push->resets))
        return FAIL(error, ERROR_USAGE, "a spare is a password, with nothing else in its push");
    if (!count && !push->resets)
        return FAIL(error, ERROR_USAGE,
                    "a push needs settings, a CA, a certificate, a password or a reset");
    return true;
}

void push_encode(struct buffer *out, const struct push *push)
{
    buffer_printf(out, FIRST_WORD " %" PRId64 "\n", push->made_ms);
    if (push->resets)
        buffer_add_text(out, "reset\n");
    if (push->is_spare)
        buffer_add_text(out, "spare\n");
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++) {
        if (!push->parts[part].data)
            continue;
        buffer_printf(out, "%s %zu\n", push_part_name(part), push->parts[part].size);
        buffer_add(out, push->parts[part]);
        buffer_add_byte(out, '\n');
    }
}

/* `line` names the part, whose bytes are at the start of `rest`. */
static bool take_part(struct push *push, struct span line, struct span *rest)
{
    struct span name = span_cut(&line, ' ');
    enum push_part part = 0;
    while (part < PUSH_PART_COUNT && !span_is(name, push_part_name(part)))
        part++;
    int64_t size;
    if (part == PUSH_PART_COUNT || push->parts[part].data || !span_to_number(line, &size))
        return false;
    if ((uint64_t)size >= rest->size || rest->data[size] != '\n')
        return false;
    push->parts[part] = span_at_most(*rest, (size_t)size);
    *rest = span_after(*rest, (size_t)size + 1);
    return true;
}

bool push_decode(struct span body, struct push *push, struct error *error)
{
    *push = (struct push){0};
    struct span line = span_cut(&body, '\n');
    if (!span_is(span_cut(&line, ' '), FIRST_WORD) || !span_to_number(line, &push->made_ms) ||
        !push->made_ms || push->made_ms >= LATEST_MS)
        return FAIL(error, ERROR_BAD_DATA,
                    "its body does not start with " FIRST_WORD " and a time");
    while (body.size) {
        line = span_cut(&body, '\n');
        if (span_is(line, "reset"))
            push->resets = true;
        else if (span_is(line, "spare"))
            push->is_spare = true;
        else if (!take_part(push, line, &body))
            return FAIL(error, ERROR_BAD_DATA,
                        "a part of its body is cut short, repeated, or unknown to this version");
    }
    return push_check(push, error);
}
