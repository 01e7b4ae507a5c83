/* The channels of the agent's connection. uplink/command_consumers.h has 3 and 4. */
#ifndef TARRY_UPLINK_CHANNEL_NUMBERS_H
#define TARRY_UPLINK_CHANNEL_NUMBERS_H

enum {
    /* A target's number is added to each of the first two. */
    FIRST_PUBLISHER_CHANNEL = 1,
    FIRST_EXPRESS_CHANNEL = 6,
    GAUGE_CHANNEL = 5,
    FIRST_PROBE_CHANNEL = 8,
    /* The agent can do without the channels after this one, and opens each only when it helps. */
    LAST_NEEDED_CHANNEL = 4,
};

#endif
