/* What `tarry status` shows, for people and as JSON. See docs/command-line.md. */
#ifndef TARRY_AGENT_STATUS_H
#define TARRY_AGENT_STATUS_H

#include "agent/inquiry.h"

void status_describe(const struct inquiry *inquiry, bool as_text, struct buffer *out);

#endif
