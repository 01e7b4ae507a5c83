#include "cli/answer_line.h"

#include "base/json.h"
#include "base/text.h"
#include "message/message.h"

void answer_line_add_outcome(struct buffer *out, const struct device_answer *answer)
{
    bool is_ignored = answer->is_duplicate && span_is(answer->type, PUSH_TYPE);
    text_add_printable(out, is_ignored ? span_of("ignored") : answer->status);
    if (answer->reason.size)
        buffer_add_text(out, ": ");
    text_add_printable(out, answer->reason);
    buffer_add_byte(out, '\n');
    for (struct span rest = answer->output; rest.size;) {
        buffer_add_text(out, "  | ");
        text_add_printable(out, span_cut(&rest, '\n'));
        buffer_add_byte(out, '\n');
    }
}

void answer_line_add_json(struct buffer *out, const struct device_answer *answer, int64_t time_ms)
{
    json_span(out, "{\"device\":", answer->device);
    json_number(out, ",\"time_ms\":", time_ms, time_ms >= 0);
    json_span(out, ",\"id\":", answer->id);
    json_span(out, ",\"type\":", answer->type);
    json_span(out, ",\"status\":", answer->status);
    json_number(out, ",\"exit\":", answer->exit, answer->exit >= 0);
    json_number(out, ",\"attempts\":", answer->attempts, answer->attempts >= 0);
    buffer_add_text(out, ",\"output\":");
    text_add_json(out, answer->output);
    json_span(out, ",\"reason\":", answer->reason);
    json_flag(out, ",\"duplicate\":", answer->is_duplicate);
    buffer_add_text(out, "}\n");
}
