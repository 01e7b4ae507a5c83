/* Writes the regular expressions of RabbitMQ's permissions and policies. */
#ifndef TARRY_FLEET_PATTERN_H
#define TARRY_FLEET_PATTERN_H

#include "base/buffer.h"

/* Adds an expression that matches `text` itself, with any special characters escaped. */
void pattern_add_literal(struct buffer *pattern, struct span text);
/* Adds an alternative, which matches a name that starts with `text` and goes on as the expression
 * `tail` says. */
void pattern_add_choice(struct buffer *pattern, struct span text, const char *tail);

#endif
