/* What the inbox knows of a command without reading the flash, and the ways to ask for that. */
#ifndef TARRY_INBOX_ENTRY_H
#define TARRY_INBOX_ENTRY_H

#include "inbox/command.h"

enum timing {
    TIMED_BY_UPTIME,
    TIMED_BY_UPTIME_WITH_DEADLINE, /* it needs a trusted clock to know whether it has expired */
    TIMED_BY_WALL,
};

struct inbox_entry {
    uint64_t serial;
    enum stage stage;
    enum timing timing;
    int64_t due_ms; /* by the clock that `timing` names. Of a memory, the end of its time */
    unsigned attempts;
    unsigned group; /* its handler's group_number */
    bool owes_receipt;
    bool may_come_again;
};

/* The inbox finds the entries of these sets without looking at all the others. */
enum inbox_set {
    /* Commands that wait, by their timing. */
    SET_DUE_BY_UPTIME = TIMED_BY_UPTIME,
    SET_DUE_WITH_DEADLINE = TIMED_BY_UPTIME_WITH_DEADLINE,
    SET_DUE_BY_WALL = TIMED_BY_WALL,
    /* Memories that owe no receipt. */
    SET_HANDLED,
    SET_FAILED,
    SET_NOTICES,
    /* Only the sets above can be searched by their due times. */
    TIMED_SET_COUNT,

    SET_RUNNING = TIMED_SET_COUNT,
    SET_RETRYING,
    SET_UNANSWERED, /* those that owe a result or a receipt */
    SET_COMMANDS,   /* all but notices */
};

#define SET_BIT(set) (1U << (set))

/* A walk over entries in the order of their arrival. The inbox may change during it. */
struct inbox_walk {
    unsigned sets; /* a SET_BIT() for each set to visit, or 0 for every entry */
    uint64_t next_serial;
};

/* A search for the entry of one set that is due first. A field that is 0 rules none out. */
struct inbox_search {
    enum inbox_set set;
    uint32_t skipped_groups; /* a bit for each */
    uint64_t below_serial;
    int64_t least_due_ms;
};

#endif
