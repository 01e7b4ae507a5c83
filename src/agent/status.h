/* What `tarry status` shows, for people and as JSON. See docs/command-line.md. */
#ifndef TARRY_AGENT_STATUS_H
#define TARRY_AGENT_STATUS_H

#include "spool/spool.h"

/* A text that is not known is NULL. */
struct status {
    bool is_running;
    bool is_connected;
    bool clock_is_trusted;
    const char *id;
    const struct url *url;
    const char *blocked;
    const char *last_error;
    const struct spool *spool;
    uint64_t in_drop_folder;
    const char *command_queue; /* NULL if the agent takes no commands */
    const char *command_id;    /* of the one in hand */
    bool command_awaits_clock;
};

void status_describe(const struct status *status, bool as_json, struct buffer *out);

#endif
