/* Adds messages to the lanes within max_size. When the spool is full it refuses a message, or with
 * when_full = drop-oldest it drops the oldest of the same or a lower priority. */
#ifndef TARRY_SPOOL_CAP_H
#define TARRY_SPOOL_CAP_H

#include "config/config.h"
#include "spool/lanes.h"

enum {
    /* The most by which a closed batch of one reading is larger than that reading's record. */
    CAP_BATCH_GROWTH_BYTES = 64,
    /* This is room enough to close any batch, with the blocks of a new lane. */
    CAP_CLOSING_BYTES = 128 * 1024,
};

struct cap {
    struct lanes *lanes;
    struct counters *counters;
    uint64_t max_size_bytes;
    uint64_t drop_folder_bytes;
    bool drops_oldest;
    bool is_shrinking;             /* to a max_size that has been lowered */
    enum priority shrink_priority; /* the highest that may be dropped for that */
    struct buffer head;
    struct trouble_log overflow;
};

void cap_open(struct cap *cap, struct lanes *lanes, struct counters *counters);
void cap_close(struct cap *cap);
void cap_configure(struct cap *cap, const struct spool_settings *settings);
void cap_set_drop_folder_bytes(struct cap *cap, uint64_t size_bytes);
/* While `is_shrinking`, this drops some of the oldest messages. */
void cap_step(struct cap *cap);

/* Returns the size of the lanes and the drop folder together. */
uint64_t cap_used_bytes(const struct cap *cap);
/* Whether even a small new message would be refused. */
bool cap_is_reached(const struct cap *cap);

/* Returns how many bytes of closed batches the spool could take. */
uint64_t cap_room_for_batches(const struct cap *cap);
/* Returns the size that the message takes on flash. */
uint64_t cap_record_bytes(struct cap *cap, const struct message *message);
/* Whether the reading is small enough that even a full spool has room to close its batch. */
bool cap_can_batch(struct cap *cap, const struct message *message);

/* These do the work of spool_accept(), spool_add_result() and spool_import(). `number` is that of
 * the log that the message goes to. */
bool cap_add_new(struct cap *cap, struct message *message, unsigned number, struct error *error);
bool cap_add_result(struct cap *cap, struct message *message, struct error *error);
bool cap_add_imported(struct cap *cap, struct message *message, unsigned number,
                      struct error *error);
/* Adds a copy of a message that is in the spool. It may use all of the room, and drops nothing. */
bool cap_add_copy(struct cap *cap, struct message *message, enum lane_class kind,
                  struct error *error);
/* The same for a batch that is being closed. It may pass a max_size that has been lowered. */
bool cap_add_batch(struct cap *cap, struct message *batch, enum lane_class kind,
                   struct error *error);

#endif
