/* A command as the inbox stores it, from its arrival until its id is forgotten. See
 * docs/storage-format.md. */
#ifndef TARRY_INBOX_COMMAND_H
#define TARRY_INBOX_COMMAND_H

#include "message/message.h"
#include "state/counters.h"

/* The numbers of stages and of outcomes are stored. */
enum stage {
    STAGE_WAITING = 0,
    STAGE_RUNNING = 1,
    STAGE_RUNNING_CANCELLED = 2,
    STAGE_ENDED = 3, /* its result is not yet in the spool */
    /* These three are memories: little more than an id is kept, and only for a while. */
    STAGE_HANDLED = 4,
    STAGE_FAILED = 5,
    STAGE_NOTICE = 6, /* a cancel that waits for its command */
    STAGE_GONE = 7,
    STAGE_COUNT,
};

enum outcome {
    OUTCOME_DONE = 0,
    OUTCOME_STARTED = 1,
    OUTCOME_FAILED = 2,
    OUTCOME_EXPIRED = 3,
    OUTCOME_INTERRUPTED = 4,
    OUTCOME_CANCELLED = 5,
    OUTCOME_SUPERSEDED = 6,
    OUTCOME_REFUSED = 7,
    OUTCOME_RETURNED = 8, /* to a shared queue, with no result */
    /* These four are receipts, which answer a cancel or a hold. */
    OUTCOME_TOO_LATE = 9,
    OUTCOME_HELD = 10,
    OUTCOME_REMEMBERED = 11,
    OUTCOME_FORGOTTEN = 12, /* stored as a flag, because older versions refuse this number */
    /* These two end a push. For the same reason they are stored as DONE and FAILED, with a flag. */
    OUTCOME_APPLIED = 13,
    OUTCOME_ROLLED_BACK = 14,
    OUTCOME_MISSED = 15, /* stored as EXPIRED, with a field */
    OUTCOME_COUNT,
};

enum {
    COMMAND_MAX_ATTEMPTS = 1023,
    COMMAND_NO_EXIT = -1,
};

#define COMMAND_LATEST_MS ((INT64_C(1) << 43) - 1)

struct command {
    uint64_t serial; /* counts arrivals; 0 until it is in the inbox */
    enum stage stage;
    bool is_note; /* only its progress: no text, and no body */
    bool owes_receipt;
    bool is_shared;
    bool may_come_again; /* its acknowledgement may have been lost */
    bool is_duplicate;   /* it only answers an id that was sent again */
    /* A notice from the cancel queue has made or ended it. That notice is yet to come through the
     * command queue. */
    bool awaits_notice;
    unsigned attempts;

    /* The next attempt is due `pause_ms` after `since`, and a first one not before `hold_ms`. A
     * notice is kept for `pause_ms` after `since`, and with 0 until its command comes. */
    struct instant since;
    int64_t pause_ms;
    int64_t hold_ms;     /* since 1970; 0 for none */
    int64_t deadline_ms; /* likewise */
    int64_t due_ms;      /* likewise: the tarry-due of one that is no hold, and may be early */
    int64_t start_by_ms; /* likewise. Only a recurring command has it; see schedule/recurring.h */

    enum outcome outcome;
    int exit;
    uint64_t mark; /* random; gives each result an id that stays when it is sent again */

    struct span id;
    struct span key;
    struct span type;
    struct span correlation_id;
    struct span sender;
    struct span reason;
    struct span body; /* once it has ended, the start of its output */
};

/* Adds all that comes before the body. The serial is the log's to remember. */
void command_add_head(struct buffer *out, const struct command *command);
/* The command points into `record`. */
bool command_decode(struct span record, uint64_t serial, struct command *command);

/* Returns how long before its `due_ms` the command arrived. Returns -1 if it was not early, has
 * started, or arrived at an unknown time. `arrival` is its `since`, dated if that is possible. */
int64_t command_early_ms(const struct command *command, struct instant arrival);
/* Whether it waits for its `due_ms` by the wall clock. `now` has a date if that is trusted. */
bool command_waits_for_due(const struct command *command, struct instant arrival,
                           struct instant now);

/* Returns the little that is kept of a notice, or of a command that has ended, once it is answered.
 */
struct command command_as_memory(const struct command *command);

/* Whether it is an answer to something that was never taken as a command. */
bool command_is_only_an_answer(const struct command *command);
/* Whether a command that has ended should have been carried out, and was not. */
bool command_has_failed(const struct command *command);
const char *command_outcome_name(enum outcome outcome);
/* Returns false for an outcome that is not counted. */
bool command_outcome_counter(enum outcome outcome, enum counter *counter);

bool stage_is_running(enum stage stage);
/* Whether the command neither waits nor runs. */
bool stage_is_over(enum stage stage);
bool stage_is_memory(enum stage stage);

#endif
