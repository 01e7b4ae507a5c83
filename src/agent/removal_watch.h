/* Notices when somebody removes or renames the agent's socket or one of its folders. It makes the
 * socket again by itself, and tells the agent when that has to start again. It costs no wake-up
 * while nothing is removed. */
#ifndef TARRY_AGENT_REMOVAL_WATCH_H
#define TARRY_AGENT_REMOVAL_WATCH_H

#include "control/local_server.h"
#include "runtime/backoff.h"
#include "runtime/trouble_log.h"
#include "state/state_dir.h"

struct removal_watch {
    const struct config *config;
    const struct state_dir *state;
    struct local_server *server;

    int changes;
    bool has_lost_subfolder;
    int64_t look_due_ms;  /* INT64_MAX while nothing has changed */
    struct backoff pause; /* while the socket cannot be made */
    struct trouble_log troubles;
};

/* The state folder and the server have to be open. */
void removal_watch_open(struct removal_watch *watch, const struct config *config,
                        const struct state_dir *state, struct local_server *server);
void removal_watch_close(struct removal_watch *watch);

void removal_watch_watch(const struct removal_watch *watch, struct poller *poller);
/* Returns false if the agent has to start again, and has then logged why. */
bool removal_watch_step(struct removal_watch *watch, const struct poller *poller);

#endif
