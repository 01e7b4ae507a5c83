/* Decides how many deliveries of the command queue may be on their way, so that the agent downloads
 * only commands that the inbox has room for. A command that finds no room all the same is left, and
 * so is every command after it. The broker then takes those back. A quorum queue puts them behind
 * any that it took back earlier and still has, so leaving a command can change the order.
 *
 * Where no cancel queue has copies of the notices, it has to find them in the command queue. For
 * that it scans: it reads through the backlog, and takes only the notices.
 *
 *   state          event                                                       next state
 *   TAKING         the commands that may be on their way could fill the inbox  AWAITING_ROOM
 *   TAKING         a command finds no room                                     AWAITING_ROOM
 *   AWAITING_ROOM  there is room, or nothing waits on the broker               TAKING
 *   AWAITING_ROOM  no room will come free, but the next command may be small   TAKING
 *   AWAITING_ROOM  the backlog may have notices that no scan has seen          SCANNING
 *   SCANNING       the backlog is read, or the channel closes                  AWAITING_ROOM
 *   any            a commit fails, or something other than a command for       PAUSING
 *                  this agent alone cannot be stored
 *   PAUSING        the pause is over, and the inbox works                      TAKING
 */
#ifndef TARRY_COMMANDS_FLOW_CONTROL_H
#define TARRY_COMMANDS_FLOW_CONTROL_H

#include "commands/backlog.h"
#include "commands/command_context.h"
#include "commands/command_sizes.h"
#include "commands/left_command.h"
#include "runtime/backoff.h"
#include "uplink/consumer_callbacks.h"

enum flow_state {
    FLOW_TAKING,
    FLOW_AWAITING_ROOM,
    FLOW_SCANNING,
    FLOW_PAUSING,
};

struct flow_control {
    struct command_context context;
    enum flow_state state;
    int64_t state_since_ms;
    uint16_t prefetch; /* while it is TAKING */
    /* So many commands that are on their way, of up to that size, had room when asked for. */
    uint32_t promised_count;
    uint64_t promised_bytes;
    bool wants_redelivery;
    bool has_count; /* since this state began, so that no delivery is still on its way */
    struct backlog backlog;
    struct backoff pause;

    struct command_sizes sizes;
    struct left_command first_left;
    int64_t next_count_ms;

    bool needs_scans;
    bool
        has_left_notice; /* so the last scan has cleared only the commands that were in the inbox */
    uint32_t scanned_count; /* at the front of the backlog */
    int64_t next_scan_ms;
};

void flow_control_open(struct flow_control *flow, struct command_context context);
void flow_control_close(struct flow_control *flow);

/* These follow the consumer's callbacks. `size_bytes` is 0 for a delivery that is no command. */
void flow_control_take_count(struct flow_control *flow, uint32_t count);
void flow_control_note_progress(struct flow_control *flow);
void flow_control_take(struct flow_control *flow, uint64_t size_bytes);
void flow_control_leave(struct flow_control *flow, struct span id, uint64_t size_bytes);
void flow_control_end_subscription(struct flow_control *flow);
/* Something could not be stored, for a cause that waiting for room would not mend. */
void flow_control_pause(struct flow_control *flow);

void flow_control_set_needs_scans(struct flow_control *flow, bool needs_scans);
/* Returns the uptime by which the next step is needed. */
int64_t flow_control_step(struct flow_control *flow);
/* Fills in all but `has_acks`. */
struct consumer_requests flow_control_requests(const struct flow_control *flow);

/* Whether a command that arrives now may be stored. */
bool flow_control_may_store(const struct flow_control *flow);
/* Whether a command of that size had room when it was asked for. */
bool flow_control_has_promised(const struct flow_control *flow, uint64_t size_bytes);
/* Whether commands wait on the broker because the inbox has no room. */
bool flow_control_is_full(const struct flow_control *flow);
/* Whether every message that is known to wait has been seen, by a scan if it was not taken. */
bool flow_control_has_seen_all(const struct flow_control *flow);

#endif
