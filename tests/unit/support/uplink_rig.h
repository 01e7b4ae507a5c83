/* The agent's spool, commands and uplink, on the simulated disk and the fake clock, connected to
 * the scripted broker. The loop takes a turn only when the agent has asked to be woken. At the end
 * of each run it checks that the agent has not slept through any work. */
#ifndef TARRY_TESTS_UPLINK_RIG_H
#define TARRY_TESTS_UPLINK_RIG_H

#include "support/command_rig.h"
#include "support/rig.h"
#include "support/scripted_broker.h"
#include "uplink/uplink.h"

enum {
    TELEMETRY_CHANNEL = 1,
    CONSUMER_CHANNEL = 3,
    UPLINK_RIG_SPOOL_BYTES = 256 * 1024,
    UPLINK_RIG_INBOX_BYTES = 64 * 1024,
};

struct uplink_rig {
    struct uplink *uplink;
    struct credentials credentials;
    /* A verdict for the message with each number. Without one, `refusal_percent` applies. */
    enum verdict verdicts[RIG_MAX_MESSAGES];
    unsigned refusal_percent;
    /* For the check of order. */
    unsigned closes_before[RIG_MAX_MESSAGES];
    unsigned next_in_order[TARGET_COUNT][PRIORITY_COUNT];
};

extern struct uplink_rig agent;

/* Starts an agent on an empty disk, with an empty broker. It has not taken a turn yet. */
void uplink_rig_reset(uint64_t seed);
void uplink_rig_close(void);
void uplink_rig_cut_power(void);

/* Returns how many were accepted, which is at most 16. */
unsigned uplink_rig_send(unsigned count);
void uplink_rig_run_for(int64_t duration_ms);

#endif
