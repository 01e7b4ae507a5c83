/* A closed batch is a message that holds many readings. Its body has the line of each, and its
 * `readings` have their ids, sequence numbers and times. All its other fields are those of its last
 * reading, so a batch is due, and expires, no sooner than any reading in it. */
#ifndef TARRY_MESSAGE_BATCH_H
#define TARRY_MESSAGE_BATCH_H

#include "message/batch_steps.h"
#include "message/message.h"

/* Replaces `out` with all that readings have to agree in to share a batch. */
void batch_describe_kind(struct buffer *out, const struct message *reading);

/* Takes the first reading off a copy of a batch. Returns false if there is none left. */
bool batch_take_reading(struct message *rest, struct message *reading);

/* A zeroed packer is empty. */
struct batch_packer {
    struct buffer readings;
    struct buffer lines;
    struct steps_writer steps;
    size_t text_bytes; /* the most that the lines take with their times */
    unsigned count;
    int64_t last_uptime_ms;
};

/* Adds a reading of the same kind as the others, unless the lines would then pass `most_bytes`, or
 * it has to start a new batch for another reason. The first reading is always added. */
bool batch_packer_add(struct batch_packer *packer, const struct message *reading,
                      size_t most_bytes);
/* Adds it with no such checks, for a part of a batch that has passed them. */
void batch_packer_put(struct batch_packer *packer, const struct message *reading);
/* Makes `batch`, which starts as any of the readings, the batch of them all. It then points into
 * the packer. Returns false if memory has run out. */
bool batch_packer_finish(const struct batch_packer *packer, struct message *batch);
void batch_packer_free(struct batch_packer *packer);

#endif
