/* A command as the inbox stores it, from its arrival until its id is forgotten. See
 * docs/storage-format.md. */
#ifndef TARRY_INBOX_COMMAND_H
#define TARRY_INBOX_COMMAND_H

#include "message/message.h"

/* Both of these are stored by number. */
enum stage {
    STAGE_WAITING,
    STAGE_RUNNING,
    STAGE_RUNNING_CANCELLED,
    STAGE_ENDED, /* its result is not yet in the spool */
    /* What is left to remember. */
    STAGE_HANDLED,
    STAGE_FAILED,
    STAGE_NOTICE, /* of a cancel, which waits for its command */
    STAGE_GONE,
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_STARTED,
    OUTCOME_FAILED,
    OUTCOME_EXPIRED,
    OUTCOME_INTERRUPTED,
    OUTCOME_CANCELLED,
    OUTCOME_SUPERSEDED,
    OUTCOME_REFUSED,
    OUTCOME_RETURNED, /* to a shared queue, with no result */
    /* Receipts. */
    OUTCOME_TOO_LATE,
    OUTCOME_HELD,
    OUTCOME_REMEMBERED,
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
    unsigned attempts;

    /* The next attempt is due `pause_ms` after `since`, and a first one not before `hold_ms`. */
    struct instant since;
    int64_t pause_ms;
    int64_t hold_ms;     /* since 1970; 0 for none */
    int64_t deadline_ms; /* likewise */
    int64_t due_ms;      /* likewise: the tarry-due of one that is no hold, and may be early */

    enum outcome outcome;
    int exit;
    int64_t turn;  /* the order in which memories are forgotten */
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

/* How long before its `due_ms` it arrived, or -1 if it did not, has started, or nobody knows.
 * `arrival` is its `since`, with the date if that is known by now. */
int64_t command_early_ms(const struct command *command, struct instant arrival);
/* Whether it waits for its `due_ms` by the wall clock. `now` has a date if that is trusted. */
bool command_waits_for_due(const struct command *command, struct instant arrival,
                           struct instant now);

/* Whether it is an answer to something that was never taken as a command. */
bool command_is_only_an_answer(const struct command *command);
/* Of one that has ended: whether it should have been carried out, and was not. */
bool command_has_failed(const struct command *command);
const char *command_outcome_name(enum outcome outcome);

#endif
