/* Writes an AMQP field table as a JSON object. */
#ifndef TARRY_AMQP_TABLE_JSON_H
#define TARRY_AMQP_TABLE_JSON_H

#include "amqp/frames.h"
#include "base/buffer.h"

/* NULL gives an empty object. A timestamp is a number of seconds. A floating-point value becomes
 * null, since printing one would take a large part of the C library. */
void table_json_add(struct buffer *out, const amqp_table_t *table);

#endif
