/* The messages that wait for the broker's confirm, within a hard cap on their size.
 *
 * Each target, priority and class of delay has a log of its own, called a lane. What should go out
 * first is then always at the head of one, and no index is kept in RAM. */
#ifndef TARRY_SPOOL_SPOOL_H
#define TARRY_SPOOL_SPOOL_H

#include "config/config.h"
#include "runtime/backoff.h"
#include "state/counters.h"
#include "store/log.h"

/* In the order in which they are served. */
enum lane_class {
    LANE_RETRY, /* refused by the broker */
    LANE_NOW,
    LANE_SECONDS,
    LANE_CLOCK, /* cannot go out without a trusted clock */
    LANE_MINUTES,
    LANE_HOURS,
    LANE_CLOCK_LATER, /* likewise, and is due in an hour or more */
    LANE_DAYS,
    LANE_CLASS_COUNT,
};

enum {
    /* Lanes are numbered in the order in which they are served: by priority, then by class. */
    LANE_COUNT = PRIORITY_COUNT * LANE_CLASS_COUNT,
    SPOOL_LANES = TARGET_COUNT * LANE_COUNT,
};

/* A refused message that there is no room to move stays at the head of its lane, and those behind
 * it are sent all the same. It is in force while `kept` is past the cursor. */
struct detour {
    struct log_position kept;   /* after the last that stays */
    struct log_position passed; /* after the last that was dealt with */
};

/* What an outbox has to remember from one connection to the next. */
struct setbacks {
    struct backoff retry;
    struct backoff detour_pause;
    struct detour detours[LANE_COUNT];
};

struct spool {
    int folder;
    struct log lanes[TARGET_COUNT][LANE_COUNT];
    struct setbacks setbacks[TARGET_COUNT];
    struct counters counters;
    struct buffer head;
    uint64_t max_size_bytes;
    uint64_t drop_folder_bytes; /* in the drop folder, which is under the same cap */
    bool drops_oldest;
    int64_t save_due_ms; /* 0 while there is nothing to save */
    int64_t save_pause_ms;
    int64_t sweep_due_ms; /* see spool/expiry.h */
    bool has_appended;
    struct error trouble; /* the last failure of the disk, until a commit succeeds */
    struct error overflow;
};

/* `folder` may be -1, for a spool that does not exist. Call spool_close() whatever the result. */
bool spool_open(struct spool *spool, int folder, const struct config *config, struct error *error);
void spool_configure(struct spool *spool, const struct config *config);
/* Ends the pause of the messages that the broker has refused. */
void spool_retry_at_once(struct spool *spool);
void spool_close(struct spool *spool);

/* What messages may fill of `max_size`, and what new ones may. The rest is for moving them. */
uint64_t spool_hard_limit(uint64_t max_size_bytes);
uint64_t spool_intake_limit(uint64_t max_size_bytes);
bool spool_refuse_as_full(uint64_t max_size_bytes, struct error *error);

/* Adds a new message, and gives it its `seq`. */
bool spool_accept(struct spool *spool, struct message *message, struct error *error);
/* The same for a command's result, which may use half of the room that is kept. */
bool spool_add_result(struct spool *spool, struct message *message, struct error *error);
/* The same for one from the drop folder, which may use all of it. */
bool spool_import(struct spool *spool, struct message *message, struct error *error);
/* Adds a copy of a message that is in the spool, to its retry lane or to its own. */
bool spool_move(struct spool *spool, struct message *message, bool to_retry, struct error *error);
/* Makes all that was added durable. If it fails, none of that may be reported as accepted. */
bool spool_commit(struct spool *spool, struct error *error);

/* Saves cursors and frees space when that is due, and returns when it next will be. */
int64_t spool_tend(struct spool *spool, int64_t now_ms);
void spool_save(struct spool *spool);

/* The lanes of both targets, numbered up to SPOOL_LANES. */
struct log *spool_lane(struct spool *spool, unsigned number);
uint64_t spool_size_bytes(const struct spool *spool);
uint64_t spool_count(const struct spool *spool, enum target target);
uint64_t spool_count_class(const struct spool *spool, enum target target, enum lane_class kind);

/* Those that cannot go out without a trusted clock. */
uint64_t spool_count_needing_clock(const struct spool *spool);
bool spool_lane_needs_clock(unsigned lane);
/* 0 if no high message could go out. Otherwise a number that each new one changes. */
uint64_t spool_high_mark(const struct spool *spool, bool has_clock);

#endif
