/* Closes the batches of one batch log: it moves the log's readings into the lanes, as one message
 * for each kind of reading. A pass first notes where the readings are and of what kind, and then
 * packs one kind after the other. It takes as many steps as it needs.
 *
 * The readings are released only when all their batches are durable. So a power cut in a pass loses
 * nothing, but the same readings are then packed again. */
#ifndef TARRY_SPOOL_BATCH_CLOSER_H
#define TARRY_SPOOL_BATCH_CLOSER_H

#include "spool/cap.h"

enum {
    /* This bounds the memory of a pass. */
    BATCH_CLOSER_MOST_READINGS = 4096,
};

struct batch_closer {
    struct lanes *lanes;
    struct cap *cap;
    struct counters *counters;

    struct log *log;         /* NULL between two passes */
    struct log_position end; /* after the last reading that is noted */
    bool is_packing;
    uint64_t room_bytes; /* for the readings that are still to be noted */
    uint64_t first_index;
    struct buffer notes; /* one for each record from `first_index` on */
    size_t next_note;    /* those before it are done with */
    size_t packed_count;
};

enum closer_result {
    CLOSER_BUSY,
    CLOSER_DONE,
    CLOSER_STALLED, /* there is no room, or the disk fails. Try again later */
};

void batch_closer_open(struct batch_closer *closer, struct lanes *lanes, struct cap *cap,
                       struct counters *counters);
void batch_closer_close(struct batch_closer *closer);

/* Starts a pass over as many readings as the spool has room to copy. */
void batch_closer_start(struct batch_closer *closer, struct log *log);
/* Reads about `effort` readings. The lines of a batch take at most `most_bytes`. No transaction of
 * the lanes may be open. A stall may have ended the pass. */
enum closer_result batch_closer_step(struct batch_closer *closer, size_t effort, size_t most_bytes);
/* Whether that reading is in a closed batch already, though its log has not yet released it. */
bool batch_closer_has_packed(const struct batch_closer *closer, const struct log *log,
                             uint64_t index);

#endif
