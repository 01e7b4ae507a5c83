/* The inbox keeps the commands that this device has taken, and its memory of past ones, on flash
 * and within a hard cap.
 *
 * A call returns false if there is no room, or if the disk fails. Either way it is worth trying
 * again after inbox_maintain(). The inbox logs a failure of the disk itself, and inbox_trouble()
 * returns it. */
#ifndef TARRY_INBOX_INBOX_H
#define TARRY_INBOX_INBOX_H

#include "config/config.h"
#include "inbox/command.h"
#include "state/timekeeper.h"

enum {
    /* It remembers this many each of ids that were handled, ids that failed, and cancels. */
    INBOX_MEMORIES = 1024,
};

struct inbox;

/* `folder` may be -1. Opening changes nothing on flash. Call inbox_close() whatever the result. */
bool inbox_open(struct inbox **inbox, int folder, const struct command_settings *settings,
                struct counters *counters, const struct timekeeper *timekeeper,
                struct error *error);
/* `inbox` may be NULL. */
void inbox_close(struct inbox *inbox);
/* Call it after the settings have changed. */
void inbox_reconsider(struct inbox *inbox);
/* Times the commands anew once the clock is trusted. The date shows which of them are early, and
 * how much of a pause from before the boot has passed, so call it before choosing one to start. */
void inbox_follow_clock(struct inbox *inbox);
/* Recovers from a failure and frees space. Returns the uptime at which that is next due. */
int64_t inbox_maintain(struct inbox *inbox);
/* Frees the oldest segment, and returns whether that has gained anything. It commits. */
bool inbox_compact(struct inbox *inbox);
/* Records how far the log goes, so that the loss of its end would show. Call it before a stop. */
void inbox_save(struct inbox *inbox);

/* False from a failure of the disk until inbox_maintain() has recovered. */
bool inbox_works(const struct inbox *inbox);
/* Returns the disk's failure until something has been stored again, and otherwise NULL. */
const struct error *inbox_trouble(const struct inbox *inbox);

enum timing {
    TIMED_BY_UPTIME,
    TIMED_BY_UPTIME_WITH_DEADLINE, /* it needs a trusted clock to know whether it has expired */
    TIMED_BY_WALL,
};

/* What is known of a command without reading the flash. */
struct inbox_entry {
    uint64_t serial;
    enum stage stage;
    enum timing timing;
    int64_t due_ms; /* by the clock that `timing` names */
    unsigned attempts;
    unsigned group; /* its handler's group_number */
    bool owes_receipt;
};

/* A walk over the entries in the order of their arrival. The inbox may change during it. Set
 * `next_serial` to where it starts, and zero the rest. */
struct inbox_walk {
    uint64_t next_serial;
    uint64_t version;
    size_t place;
};

bool inbox_next(const struct inbox *inbox, struct inbox_walk *walk, struct inbox_entry *entry);
bool inbox_find(const struct inbox *inbox, uint64_t serial, struct inbox_entry *entry);
/* Returns a number that rises whenever an entry changes. It is never 0 while the inbox works. */
uint64_t inbox_version(const struct inbox *inbox);
/* Returns the serial that the next new command will get. */
uint64_t inbox_next_serial(const struct inbox *inbox);

struct inbox_stats {
    size_t counts[STAGE_COUNT];
    size_t held_count;           /* waiting commands that are timed by the wall clock */
    size_t awaiting_clock_count; /* commands that wait for the clock to be trusted */
    size_t unanswered_count;     /* results and receipts that are not yet in the spool */
    uint64_t size_bytes;         /* on flash */
};

struct inbox_stats inbox_stats(struct inbox *inbox);

int64_t inbox_largest_body_bytes(const struct command_settings *settings);
/* Returns how much the command would take on flash. */
uint64_t inbox_size_of(struct inbox *inbox, const struct command *command);
/* The same for a command whose encoding and body have that size. */
uint64_t inbox_size_of_record(size_t record_bytes);
/* Whether a new command of that size would leave the room that is kept for cancels and results. */
bool inbox_has_room(struct inbox *inbox, uint64_t size_bytes);
/* Whether a cancel could be remembered without forgetting another. */
bool inbox_can_remember(struct inbox *inbox, const struct command *notice);

/* The command's spans are valid until the next load or inbox_maintain(). */
bool inbox_load(struct inbox *inbox, uint64_t serial, struct command *command);
/* Loads the latest command with that id whose serial is below `command->serial`. */
bool inbox_load_earlier(struct inbox *inbox, struct span id, struct command *command);
/* Keeps the spans of the last load valid until the caller frees the buffer that this returns. */
struct buffer inbox_keep_loaded(struct inbox *inbox);

/* Stores the whole command, and gives a new one its serial. */
bool inbox_put(struct inbox *inbox, struct command *command);
/* Stores only its stage, attempts, due time and whether it owes a receipt. */
bool inbox_note(struct inbox *inbox, const struct command *command);
/* Stores, logs and counts its end. `reason` and `body` are as they are to be reported. */
bool inbox_end(struct inbox *inbox, struct command *command, enum outcome outcome);
/* Makes durable all that was stored. If it fails, any of that may be undone. */
bool inbox_commit(struct inbox *inbox);

#endif
