/* Decides when the inbox forgets the id of a command that has ended, or a cancel notice.
 *
 * A memory goes quietly once its time is over. Before that it goes only for want of room, and that
 * is logged and counted. The sender of a notice also gets the receipt `forgotten`. */
#ifndef TARRY_INBOX_MEMORIES_H
#define TARRY_INBOX_MEMORIES_H

#include "inbox/journal.h"

struct memories {
    struct journal *journal;
    struct buffer record;
    /* The time of a memory can be over while its command still waits on the broker. */
    bool has_read_queue;
    int64_t next_round_ms;
    int64_t quiet_until_ms; /* of the log */
};

void memories_open(struct memories *memories, struct journal *journal);
void memories_close(struct memories *memories);
/* These do the work of the inbox's calls with the same names. */
void memories_set_queue_is_read(struct memories *memories, bool is_read);
bool memories_have_room_for_notice(const struct memories *memories, uint64_t size_bytes);
bool memories_have_old_notice(struct memories *memories);
bool memories_make_room(struct memories *memories, uint64_t size_bytes);

/* Forgets a bounded number of those that should go. It does not commit. */
void memories_forget(struct memories *memories);
/* Returns the uptime at which memories_forget() is worth a commit of its own. */
int64_t memories_due_ms(const struct memories *memories);

#endif
