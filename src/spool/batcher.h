/* Decides where readings wait for their batches, and when those are closed.
 *
 * Readings that may wait equally long share a batch log, whatever their keys. When the first of
 * them has waited that long, all the batches of that log are closed. From then on a batch is a
 * message like any other. Which log has which duration is known only in RAM, so the readings that
 * an earlier run has left are closed at once. */
#ifndef TARRY_SPOOL_BATCHER_H
#define TARRY_SPOOL_BATCHER_H

#include "runtime/backoff.h"
#include "spool/batch_closer.h"
#include "state/timekeeper.h"

/* The readings in one batch log that no pass has yet begun with. */
struct open_batches {
    int64_t batch_ms; /* the duration that the log is for, or 0 */
    int64_t due_ms;   /* the uptime at which they are closed, or INT64_MAX */
    uint64_t size_bytes;
    unsigned count;
};

struct batcher {
    struct lanes *lanes;
    struct cap *cap;
    const struct timekeeper *timekeeper;
    size_t most_bytes; /* for the lines of one batch */
    struct open_batches open[BATCH_LOG_COUNT];
    size_t added_count; /* since the last step */
    bool is_short_of_disk;
    struct batch_closer closer;
    unsigned closing;      /* the place of the closer's log */
    uint64_t closes_up_to; /* the index up to which that log is due */
    struct backoff stall;
};

void batcher_open(struct batcher *batcher, struct lanes *lanes, struct cap *cap,
                  struct counters *counters, const struct timekeeper *timekeeper);
void batcher_close(struct batcher *batcher);
void batcher_configure(struct batcher *batcher, const struct spool_settings *settings);

/* Returns the number of the log for a new message: a batch log, or else its lane. */
unsigned batcher_choose_log(struct batcher *batcher, const struct message *message);
/* Call it when the message has been added to that log. */
void batcher_note_added(struct batcher *batcher, const struct message *message, unsigned number);
/* Makes all open batches due. */
void batcher_close_all(struct batcher *batcher);

/* No transaction of the lanes may be open. */
void batcher_step(struct batcher *batcher);
/* Returns the uptime by which the next step is needed, or INT64_MAX. */
int64_t batcher_due_ms(const struct batcher *batcher);
/* Returns how many readings are in no closed batch yet. */
uint64_t batcher_waiting_count(const struct batcher *batcher);

#endif
