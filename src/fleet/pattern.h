/* Writes the regular expressions of RabbitMQ's permissions and policies. */
#ifndef TARRY_FLEET_PATTERN_H
#define TARRY_FLEET_PATTERN_H

#include "base/buffer.h"

/* Matches `text` itself, whatever is in it. */
void pattern_add_literal(struct buffer *pattern, struct span text);
/* Adds an alternative: a name that starts with `text`, and goes on as the expression `tail` says.
 */
void pattern_add_choice(struct buffer *pattern, struct span text, const char *tail);

#endif
