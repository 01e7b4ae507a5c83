/* Tells systemd that the agent is ready, and that its loop still turns. It does nothing unless
 * systemd has asked for that. */
#ifndef TARRY_PLATFORM_SUPERVISOR_H
#define TARRY_PLATFORM_SUPERVISOR_H

#include <stdint.h>

struct supervisor {
    int64_t interval_ms; /* 0 for no watchdog */
    int64_t due_ms;
};

struct supervisor supervisor_announce(void);
/* Returns when it next has to be called. */
int64_t supervisor_ping_watchdog(struct supervisor *supervisor, int64_t now_ms);

#endif
