/* The commands that this device has taken, and its memory of past ones, within a hard cap.
 *
 * A call fails if there is no room, or if the disk fails. Either way it is worth trying again after
 * inbox_maintain(). Any call that writes may move the index's entries. */
#ifndef TARRY_INBOX_INBOX_H
#define TARRY_INBOX_INBOX_H

#include "inbox/journal.h"
#include "runtime/backoff.h"

enum {
    /* Of each kind: ids that were handled, ids that failed, and cancels. */
    INBOX_MEMORIES = 1024,
};

struct inbox {
    struct journal journal;
    struct buffer record;
    struct backoff pause; /* after a failure of the disk */
    bool is_pausing;
    bool clock_was_trusted;
};

/* `folder` may be -1. It changes nothing on flash. Call inbox_close() whatever the result. */
bool inbox_open(struct inbox *inbox, int folder, const struct timekeeper *timekeeper,
                const struct config *config, struct error *error);
void inbox_close(struct inbox *inbox);
/* After a change of the configuration. */
void inbox_reconsider(struct inbox *inbox);
/* Times the commands anew once the clock is trusted. The date shows which of them are early, and
 * how much of a pause from before the boot has passed, so call it before choosing one to start. */
void inbox_follow_clock(struct inbox *inbox);
/* Recovers from a failure and frees space, and returns when that will next be due. */
int64_t inbox_maintain(struct inbox *inbox);
bool inbox_works(const struct inbox *inbox);
/* How many commands wait for the clock to be trusted. */
size_t inbox_count_awaiting_clock(struct inbox *inbox);

int64_t inbox_largest_body_bytes(const struct config *config);
/* Whether a new command of that size, by journal_size_of(), leaves the room that is kept. */
bool inbox_has_room(struct inbox *inbox, uint64_t size_bytes);

/* Whether a cancel could be remembered with none forgotten. */
bool inbox_can_remember(struct inbox *inbox, const struct command *notice);

/* The command is valid until the next load or inbox_maintain(). */
bool inbox_load(struct inbox *inbox, uint64_t serial, struct command *command);
/* Loads the latest with that id whose serial is below `command->serial`. */
bool inbox_load_earlier(struct inbox *inbox, struct span id, struct command *command);
/* Stores all of it, and gives a new one its serial. */
bool inbox_put(struct inbox *inbox, struct command *command);
/* Stores only its stage, attempts, due time and receipt. */
bool inbox_note(struct inbox *inbox, const struct command *command);
/* Stores its end, with `reason` and `body` as they are to be reported. It logs and counts that. */
bool inbox_end(struct inbox *inbox, struct command *command, enum outcome outcome);
/* Makes durable all that was stored. If it fails, any of that may be undone. */
bool inbox_commit(struct inbox *inbox);
/* Before a stop: records how far the log goes, so that the loss of its end would show. */
void inbox_save(struct inbox *inbox);

#endif
