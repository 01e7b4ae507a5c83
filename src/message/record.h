/* Encodes a message as a stored record, and decodes it again. A record is a list of tagged fields
 * and then the body. See docs/storage-format.md. */
#ifndef TARRY_MESSAGE_RECORD_H
#define TARRY_MESSAGE_RECORD_H

#include "base/fields.h"
#include "message/message.h"

/* Adds everything that comes before the body. The target and `seq` are left out, because the log
 * that holds the record stores them. */
void record_add_head(struct buffer *out, const struct message *message);
/* Fills a message that points into `record`. Returns false if the record's structure is broken. It
 * does not apply message_check(), because what was accepted once stays accepted. */
bool record_decode(struct span record, struct message *message);

/* These write and read what a closed batch keeps of each reading besides its line: the id, the
 * `seq`, the uptime and the wall time. Reading fails at the end of `readings`. */
void record_add_reading(struct buffer *out, const struct message *reading);
bool record_take_reading(struct span *readings, struct message *reading);

/* These write and read an instant, as tags 10 to 12. The inbox uses the same tags in its
 * records. */
void record_add_instant(struct buffer *out, struct instant instant);
struct instant record_read_instant(struct fields *fields);

#endif
