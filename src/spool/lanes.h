/* The spool's logs. Each combination of target, priority and class of delay has a log of its own,
 * which is called a lane. What should go out first is then always at the head of a lane, so no
 * index is kept in RAM. */
#ifndef TARRY_SPOOL_LANES_H
#define TARRY_SPOOL_LANES_H

#include "message/message.h"
#include "runtime/trouble_log.h"
#include "state/counters.h"
#include "store/log.h"

/* A class's number is its turn among the lanes of one priority. */
enum lane_class {
    LANE_RETRY = 0, /* refused by the broker */
    LANE_NOW = 1,
    LANE_SECONDS = 2,
    LANE_CLOCK = 3, /* cannot go out without a trusted clock */
    LANE_MINUTES = 4,
    LANE_HOURS = 5,
    LANE_CLOCK_LATER = 6, /* likewise, and is due in an hour or more */
    LANE_DAYS = 7,
    LANE_CLASS_COUNT,
};

enum {
    /* A target's lanes are numbered in the order in which they are served: first by the rank of
     * their priority, where 0 is high, and then by class. */
    LANE_COUNT = PRIORITY_COUNT * LANE_CLASS_COUNT,
    /* Readings wait for their batches in logs of their own, which no outbox reads. */
    BATCH_LOG_COUNT = 4,
    /* All logs are numbered: first the lanes of each target, and then those. */
    FIRST_BATCH_LOG = TARGET_COUNT * LANE_COUNT,
    LOG_COUNT = FIRST_BATCH_LOG + BATCH_LOG_COUNT,
};

unsigned lane_rank_of(enum priority priority);
unsigned lane_number(unsigned rank, enum lane_class kind);
enum lane_class lane_class_for(const struct message *message);
/* Returns the number of the log that is the message's lane of that class. */
unsigned lane_log_number(const struct message *message, enum lane_class kind);
unsigned lane_rank(unsigned lane);
bool lane_is_high(unsigned lane);
bool lane_is_retry(unsigned lane);
bool lane_needs_clock(unsigned lane);

struct lanes {
    struct log logs[LOG_COUNT];
    struct counters *counters;
    uint64_t max_size_bytes;
    uint32_t segment_bytes;
    int64_t save_due_ms; /* 0 while there is nothing to save */
    int64_t save_pause_ms;
    bool is_in_transaction;
    /* The log that has got the last `seq` in this transaction, or NULL. A save forgets it, since
     * that follows each failure, and may open a log with a higher one. */
    const struct log *newest_log;
    bool has_appended;           /* in this transaction */
    struct trouble_log troubles; /* of the disk. An outage ends with the next good commit */
};

/* `folder` may be -1. Call lanes_close() whatever the result. */
bool lanes_open(struct lanes *lanes, int folder, struct counters *counters, struct error *error);
void lanes_close(struct lanes *lanes);
void lanes_set_max_size(struct lanes *lanes, uint64_t max_size_bytes);

struct log *lanes_log(struct lanes *lanes, enum target target, unsigned lane);
struct log *lanes_log_at(struct lanes *lanes, unsigned number);
uint64_t lanes_size_bytes(const struct lanes *lanes);
uint64_t lanes_batch_log_bytes(const struct lanes *lanes);
uint64_t lanes_count(const struct lanes *lanes, enum target target, unsigned lane);
uint64_t lanes_end_index(const struct lanes *lanes, enum target target, unsigned lane);
uint64_t lanes_count_class(const struct lanes *lanes, enum target target, enum lane_class kind);

void lanes_begin(struct lanes *lanes);
/* Appends to the log with that number. `head` is the message's encoding without its body. A message
 * with no `seq` gets the next. */
bool lanes_append(struct lanes *lanes, struct message *message, struct span head, unsigned number,
                  struct error *error);
bool lanes_commit(struct lanes *lanes, struct error *error);
/* For a failure that was met while reading or amending a lane. */
void lanes_add_trouble(struct lanes *lanes, const struct error *error);
/* Returns the disk's failure while it lasts, and otherwise NULL. */
const struct error *lanes_trouble(const struct lanes *lanes);

/* Saves the counters and the cursors, and removes the segments behind the cursors. */
void lanes_save(struct lanes *lanes);
/* The same, and it also removes any zeros, and each empty lane's last segment, however small. */
void lanes_free_space(struct lanes *lanes);
/* Saves if that is due, and otherwise plans a save if there is anything to save. */
void lanes_save_if_due(struct lanes *lanes, int64_t now_ms);
/* Returns the uptime of the planned save, or INT64_MAX. */
int64_t lanes_save_due_ms(const struct lanes *lanes);

#endif
