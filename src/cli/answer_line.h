/* Writes a device's answer, for people or as JSON. The device's text stays text in both. */
#ifndef TARRY_CLI_ANSWER_LINE_H
#define TARRY_CLI_ANSWER_LINE_H

#include "office/device_answer.h"

/* Adds the status and the reason, and then each line of the output, indented. */
void answer_line_add_outcome(struct buffer *out, const struct device_answer *answer);
/* `time_ms` is less than 0 if there is none. */
void answer_line_add_json(struct buffer *out, const struct device_answer *answer, int64_t time_ms);

#endif
