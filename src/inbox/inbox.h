/* The inbox keeps the commands that this device has taken, and its memory of past ones, on flash
 * and within a hard cap.
 *
 * A call returns false if there is no room, or if the disk fails. Either way it is worth trying
 * again after inbox_maintain(). The inbox logs a failure of the disk itself, and inbox_trouble()
 * returns it. */
#ifndef TARRY_INBOX_INBOX_H
#define TARRY_INBOX_INBOX_H

#include "config/config.h"
#include "inbox/entry.h"
#include "state/timekeeper.h"

enum {
    /* The ids of this many of the latest commands are never forgotten, so no more than that may be
     * unacknowledged. */
    INBOX_MOST_UNACKNOWLEDGED = 32,
    /* While there is room, this many each of handled and of failed ids outlast their time. */
    INBOX_LATEST_IDS = 1024,
};

struct inbox;

/* `folder` may be -1. Opening changes nothing on flash. A large inbox is read in steps, by
 * inbox_maintain(). Call inbox_close() whatever the result. */
bool inbox_open(struct inbox **inbox, int folder, const struct command_settings *settings,
                struct counters *counters, const struct timekeeper *timekeeper,
                struct error *error);
bool inbox_is_loading(const struct inbox *inbox);
/* Reads the rest at once, for a program that has no loop. */
void inbox_finish_loading(struct inbox *inbox);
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

/* False while it is loading, and from a failure of the disk until inbox_maintain() has recovered.
 */
bool inbox_works(const struct inbox *inbox);
/* Returns the disk's failure until something has been stored again, and otherwise NULL. */
const struct error *inbox_trouble(const struct inbox *inbox);

bool inbox_next(const struct inbox *inbox, struct inbox_walk *walk, struct inbox_entry *entry);
/* Of those that are due at the same time, it finds the one that came first. */
bool inbox_first_due(const struct inbox *inbox, const struct inbox_search *search,
                     struct inbox_entry *entry);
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

struct inbox_stats inbox_stats(const struct inbox *inbox);

int64_t inbox_largest_body_bytes(const struct command_settings *settings);
/* Returns how much the command would take on flash. */
uint64_t inbox_size_of(struct inbox *inbox, const struct command *command);
/* The same for a new command whose encoding and body have that size, once it has its mark. */
uint64_t inbox_size_of_record(size_t record_bytes);
/* Returns how many new commands of that size would leave the room that is kept for cancels and
 * results. */
uint32_t inbox_room_for(const struct inbox *inbox, uint64_t size_bytes);
/* Forgets some memories, if that can make room for such a command. Returns whether it has. */
bool inbox_make_room(struct inbox *inbox, uint64_t size_bytes);
/* Whether a cancel could be remembered without forgetting another. */
bool inbox_has_room_for_notice(struct inbox *inbox, const struct command *notice);
/* Whether the cancel that would be forgotten first is older than all that the command queue has. */
bool inbox_has_old_notice(struct inbox *inbox);
/* Forgets the cancels for an id whose command has come, and has durably ended. It loads. */
bool inbox_drop_notices(struct inbox *inbox, struct span id);
/* Memories whose time is over are forgotten only while nothing waits in the command queue. */
void inbox_set_queue_is_read(struct inbox *inbox, bool is_read);
/* The acknowledgements of the latest commands may have been lost, so their ids are kept longer. */
bool inbox_expect_redelivery(struct inbox *inbox);

/* The command's spans are valid until the next load or inbox_maintain(). */
bool inbox_load(struct inbox *inbox, uint64_t serial, struct command *command);
/* Loads the latest command with that id whose serial is below `command->serial`. */
bool inbox_load_earlier(struct inbox *inbox, struct span id, struct command *command);

/* Stores the whole command, and gives a new one its serial. */
bool inbox_put(struct inbox *inbox, struct command *command);
/* Stores only what an inbox_entry has of it. Its last whole record must be committed. */
bool inbox_note(struct inbox *inbox, const struct command *command);
/* Stores, logs and counts its end. `reason` and `body` are as they are to be reported. */
bool inbox_end(struct inbox *inbox, struct command *command, enum outcome outcome);
/* Makes durable all that was stored. If it fails, any of that may be undone. */
bool inbox_commit(struct inbox *inbox);

#endif
