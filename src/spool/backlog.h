/* The backlog of one target, as its outboxes work through it. It knows how far each lane has been
 * read and which lane is next, and it releases from the lanes what the outboxes are done with.
 *
 * A set of lanes has one bit for each. A lane is busy while it has a message in flight. */
#ifndef TARRY_SPOOL_BACKLOG_H
#define TARRY_SPOOL_BACKLOG_H

#include "spool/long_delays.h"
#include "spool/retry_state.h"
#include "spool/skipped_range.h"
#include "spool/stuck_messages.h"
#include "spool/window.h"
#include "store/log_reader.h"

#define ALL_LANES ((UINT32_C(1) << LANE_COUNT) - 1)

struct lane_progress {
    struct log_reader reader;
    /* The uptime at which the lane's last message was due, as a guess for its next. */
    int64_t due_ms;
    struct skipped_range skipped;
    struct long_delays long_delays;
};

struct backlog {
    struct lanes *lanes;
    struct counters *counters;
    const struct timekeeper *timekeeper;
    enum target target;
    int64_t longest_delay_ms;

    /* These have had a skipped range or a long delay. No other lane has anything to do in a step.
     */
    uint32_t skipping_lanes;
    uint32_t stalled_lanes; /* they could not be read */
    struct backoff stall;
    struct backoff skipped_range_pause;
    struct retry_state retry;
    struct stuck_messages stuck;
    struct lane_progress progress[LANE_COUNT];
};

void backlog_open(struct backlog *backlog, struct lanes *lanes, enum target target,
                  struct counters *counters, const struct timekeeper *timekeeper);
void backlog_close(struct backlog *backlog);
void backlog_start_connection(struct backlog *backlog, int64_t longest_delay_ms);
/* Reading starts again with the first message of these lanes that has not been dealt with. */
void backlog_rewind(struct backlog *backlog, uint32_t lanes);
void backlog_end_pauses(struct backlog *backlog);

struct log *backlog_log(const struct backlog *backlog, unsigned lane);
/* Does the work of outbox_urgency(), for these lanes. The lane is the urgency % LANE_COUNT. */
unsigned backlog_urgency(const struct backlog *backlog, uint32_t lanes);
/* Whether the lane's next message has to wait, while so many are in flight. */
bool backlog_must_wait(const struct backlog *backlog, unsigned lane, size_t flight_count);
/* Starts the rounds and the passes that are due. backlog_due_ms() returns when the next one is. */
void backlog_step(struct backlog *backlog, uint32_t busy_lanes, int64_t now_ms);
int64_t backlog_due_ms(const struct backlog *backlog, uint32_t busy_lanes);
/* Returns the uptime at which a stuck message is next tried, at the earliest. */
int64_t backlog_retry_due_ms(const struct backlog *backlog);

/* Reads the lane's next record into `record`, and describes it in `flight`, all but the tag.
 * `message` is valid if the flight's state is FLIGHT_SENT. Returns false if the record needs no
 * flight, or could not be read. */
bool backlog_take(struct backlog *backlog, unsigned lane, struct instant now, struct buffer *record,
                  struct message *message, struct flight *flight);
/* Does the work of outbox_preview(), for one lane. */
void backlog_preview(const struct backlog *backlog, unsigned lane, outbox_visitor *visit,
                     void *context);
/* Reads a flight's message again. It returns LOG_RECORD, LOG_FAILED, or LOG_GAP if it is lost. */
enum log_result backlog_fetch(const struct backlog *backlog, const struct flight *flight,
                              struct buffer *record, struct message *message);

/* A message can expire while it is in flight, or be dropped by drop-oldest. */
bool backlog_still_has(const struct backlog *backlog, const struct flight *flight);
/* Whether reading has passed that record, and will not come back to it. */
bool backlog_has_passed(const struct backlog *backlog, unsigned lane, uint64_t index);
/* Takes an answered flight out of its lane, unless it has to stay, and counts its outcome. */
void backlog_release(struct backlog *backlog, const struct flight *flight);
/* Counts the message of a flight, or each reading of a batch, as confirmed or else as expired. */
void backlog_count_gone(struct backlog *backlog, const struct flight *flight, bool is_confirmed);
/* Releases the expired record at the head of a lane. Returns how many unsent messages that lost. */
uint32_t backlog_release_expired(struct backlog *backlog, unsigned lane, struct log_position after);
/* Call it after something else has released the head of a lane. */
void backlog_follow_cursor(struct backlog *backlog, unsigned lane);
/* Call it when a message has been copied to another lane, which shows that there is room. */
void backlog_note_room(struct backlog *backlog);

#endif
