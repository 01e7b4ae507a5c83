/* Takes the deliveries of the cancel queue into the inbox. That queue has a copy of each cancel
 * notice, so a notice takes effect however many commands are ahead of it in the command queue.
 *
 * A copy that the inbox cannot remember stays with the broker. New commands then start only after a
 * scan, which reads all copies, and applies those whose commands have come.
 *
 *   state      event                                                    next state
 *   TAKING     a copy finds no room                                     SCANNING
 *   SCANNING   all are read, and none is left                           TAKING
 *   SCANNING   some are left, or nothing comes for 10 s                 WAITING
 *   WAITING    new commands or new copies have come                     SCANNING
 *   any        a copy cannot be stored for another reason               PAUSING
 *   PAUSING    the pause is over                                        TAKING
 */
#ifndef TARRY_COMMANDS_CANCEL_RECEIVER_H
#define TARRY_COMMANDS_CANCEL_RECEIVER_H

#include "commands/backlog.h"
#include "commands/incoming_command.h"
#include "commands/pending_acks.h"
#include "runtime/backoff.h"
#include "uplink/consumer_callbacks.h"

enum cancel_receiver_state {
    CANCELS_TAKING,
    CANCELS_SCANNING,
    CANCELS_WAITING,
    CANCELS_PAUSING,
};

struct cancel_receiver {
    struct command_context context;
    enum cancel_receiver_state state;
    bool is_inbox_full; /* the notices themselves are held up, so their copies get the receipts */
    bool is_missing;
    bool has_gap; /* the command queue may have notices of which there is no copy */

    struct incoming_command incoming;
    struct pending_acks acks;
    struct backlog backlog;
    bool wants_redelivery;
    struct backoff pause;

    uint64_t unscanned_serial; /* commands from this one on came after the last scan */
    uint32_t scanned_count;    /* of the copies that it left */
    int64_t scanned_ms;
};

void cancel_receiver_open(struct cancel_receiver *receiver, struct command_context context);
void cancel_receiver_close(struct cancel_receiver *receiver);
struct consumer_callbacks cancel_receiver_callbacks(struct cancel_receiver *receiver);

void cancel_receiver_set_inbox_full(struct cancel_receiver *receiver, bool is_full);
/* Call it after each commit of the inbox. Returns the uptime by which the next call is needed. */
int64_t cancel_receiver_step(struct cancel_receiver *receiver, bool is_durable, int64_t now_ms);

/* Whether the command queue has to be read through, to find its notices. */
bool cancel_receiver_has_gap(const struct cancel_receiver *receiver);
/* It has been read through. */
void cancel_receiver_close_gap(struct cancel_receiver *receiver);
/* Returns the serial from which commands have to wait for a scan, or 0. */
uint64_t cancel_receiver_unscanned_serial(const struct cancel_receiver *receiver);
/* Whether it has seen a copy of every notice that was waiting. */
bool cancel_receiver_is_up_to_date(const struct cancel_receiver *receiver);
/* Whether it is taking a backlog, which should get the inbox's room before commands do. */
bool cancel_receiver_is_busy(const struct cancel_receiver *receiver);

#endif
