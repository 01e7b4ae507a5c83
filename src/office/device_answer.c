#include "office/device_answer.h"

#include "base/json_reader.h"

static struct span read_text(struct buffer *texts, struct span body, const char *name)
{
    size_t start = texts->size;
    json_read_member(body, name, texts);
    return span_after(buffer_span(texts), start);
}

bool device_answer_read(struct device_answer *answer, struct span device, struct span body,
                        struct error *error)
{
    *answer = (struct device_answer){
        .device = device,
        .exit = json_read_count(body, "exit"),
        .attempts = json_read_count(body, "attempts"),
    };
    /* No text is longer than it was written, so the buffer does not move under the spans. */
    struct buffer *texts = &answer->texts;
    if (!buffer_room(texts, body.size + 1))
        return FAIL_MEMORY(error);
    answer->id = read_text(texts, body, "id");
    answer->type = read_text(texts, body, "type");
    answer->status = read_text(texts, body, "status");
    answer->reason = read_text(texts, body, "reason");
    answer->output = read_text(texts, body, "output");
    answer->is_duplicate = span_is(read_text(texts, body, "duplicate"), "true");
    return true;
}

void device_answer_free(struct device_answer *answer)
{
    buffer_free(&answer->texts);
}

bool device_answer_is_pending(const struct device_answer *answer)
{
    return span_is(answer->status, "held") || span_is(answer->status, "remembered");
}

bool device_answer_is_ending(const struct device_answer *answer)
{
    return !device_answer_is_pending(answer) && !answer->is_duplicate &&
           !span_is(answer->status, "too-late") && !span_is(answer->status, "forgotten") &&
           !span_is(answer->status, "refused");
}
