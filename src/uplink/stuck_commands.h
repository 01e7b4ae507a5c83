/* Lets other commands pass one that never fits between two drops of the link.
 *
 * The broker sends a queue's first command whole, before anything else, and AMQP has no way to skip
 * it. But the broker does not give a command to a second consumer while the first has it. So the
 * agent takes the stuck commands on one connection, stops reading that, and takes the others on a
 * new one. Between the tries to download the stuck ones, it goes through these states:
 *
 *   state     event                                                 next state
 *   TRYING    the link drops in one command for the second time     WATCHING
 *   WATCHING  the queue has more than the stuck commands            PEEKING
 *   PEEKING   a stuck command begins; its connection is abandoned   PASSING
 *   PASSING   a stuck command begins; its connection is ended       WATCHING
 *   PEEKING,  nothing has come for 15 s, or the link drops          WATCHING
 *   PASSING
 *   any       the pause is over                                     TRYING
 */
#ifndef TARRY_UPLINK_STUCK_COMMANDS_H
#define TARRY_UPLINK_STUCK_COMMANDS_H

#include "base/buffer.h"
#include "message/message.h"
#include "runtime/backoff.h"
#include "uplink/consumer_callbacks.h"

enum stuck_state {
    STUCK_TRYING,
    STUCK_WATCHING,
    STUCK_PEEKING,
    STUCK_PASSING,
};

struct stuck_command {
    char id[MESSAGE_MAX_NAME_BYTES + 1];
    uint64_t size_bytes;
    unsigned tries;
};

/* Zeroed, it knows of no stuck command. Times are uptimes. */
struct stuck_commands {
    enum stuck_state state;
    struct buffer list;            /* of struct stuck_command */
    struct stuck_command arriving; /* its size is 0 unless a large command is arriving */
    bool has_declined;             /* a delivery, so the connection has to end */
    struct backoff pause;
    int64_t last_busy_ms;
    int64_t peek_due_ms;
};

void stuck_commands_close(struct stuck_commands *stuck);

/* Returns false if the delivery must not be downloaded. Its connection then has to end. */
bool stuck_commands_begin_delivery(struct stuck_commands *stuck, const struct delivery *delivery,
                                   int64_t now_ms);
void stuck_commands_end_delivery(struct stuck_commands *stuck, int64_t now_ms);
/* So many commands are in the queue. */
void stuck_commands_take_count(struct stuck_commands *stuck, uint32_t count, int64_t now_ms);
/* Returns whether the connection should be abandoned, and not closed. */
bool stuck_commands_end_connection(struct stuck_commands *stuck, bool has_failed, int64_t now_ms);

void stuck_commands_step(struct stuck_commands *stuck, int64_t now_ms);
int64_t stuck_commands_due_ms(const struct stuck_commands *stuck);
/* Returns how many deliveries may be on their way at once. With 0, the queue is only counted. */
uint16_t stuck_commands_most_prefetch(const struct stuck_commands *stuck);

/* Walks the commands that have stepped aside. Start with `*place` 0. Returns NULL at the end. */
const struct stuck_command *stuck_commands_next(const struct stuck_commands *stuck, size_t *place);
/* Returns the time until they are next tried, or 0 while they are being tried. */
int64_t stuck_commands_pause_left_ms(const struct stuck_commands *stuck, int64_t now_ms);

#endif
