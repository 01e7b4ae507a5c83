/* Tells systemd that the agent is ready, and pings its watchdog. It does nothing unless systemd has
 * asked for that. */
#ifndef TARRY_PLATFORM_SUPERVISOR_H
#define TARRY_PLATFORM_SUPERVISOR_H

#include <stdbool.h>
#include <stdint.h>

struct supervisor {
    int64_t interval_ms; /* 0 for no watchdog */
    int64_t due_ms;
};

bool supervisor_is_present(void);
struct supervisor supervisor_announce(void);
/* Pings the watchdog if that is due. Returns the uptime by which it must be called again. */
int64_t supervisor_ping_watchdog(struct supervisor *supervisor, int64_t now_ms);

#endif
