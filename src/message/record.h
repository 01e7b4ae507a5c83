/* A message as it is stored: tagged fields, and then the body. See docs/storage-format.md. */
#ifndef TARRY_MESSAGE_RECORD_H
#define TARRY_MESSAGE_RECORD_H

#include "base/fields.h"
#include "message/message.h"

/* Adds all that comes before the body. The target and `seq` are the log's to remember. */
void record_add_head(struct buffer *out, const struct message *message);
/* The message points into `record`. False if it is not one that record_add_head() could write. */
bool record_decode(struct span record, struct message *message);

/* Tags 10 to 12, which mean the same in the inbox. */
void record_add_instant(struct buffer *out, struct instant instant);
struct instant record_read_instant(struct fields *fields);

#endif
