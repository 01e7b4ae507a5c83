/* How many messages are known to be waiting in one of the agent's queues on the broker. */
#ifndef TARRY_COMMANDS_BACKLOG_H
#define TARRY_COMMANDS_BACKLOG_H

#include <stdbool.h>
#include <stdint.h>

enum {
    /* The link may be down, and the rest of a backlog can expire, or be purged. */
    BACKLOG_PATIENCE_MS = 10000,
};

/* Zeroed, it knows nothing. Times are uptimes. */
struct backlog {
    bool is_known;       /* the broker has counted them, on the channel that is open */
    uint32_t count;      /* of those that are yet to come */
    uint32_t left_count; /* of those that have come, and that were neither taken nor given back */
    int64_t progress_ms;
    int64_t settled_ms; /* until then, a count may lack what the last channel gave back */
};

void backlog_take_count(struct backlog *backlog, uint32_t count, int64_t now_ms);
void backlog_note_progress(struct backlog *backlog, int64_t now_ms);
void backlog_end_delivery(struct backlog *backlog, bool is_left);
/* The channel has closed, and the broker has taken back what was left. */
void backlog_end_subscription(struct backlog *backlog, int64_t now_ms);

/* Call it while deliveries are wanted. It gives up on a rest that does not come, and returns when
 * it would next do so. */
int64_t backlog_await(struct backlog *backlog, int64_t now_ms);
bool backlog_is_read(const struct backlog *backlog);

#endif
