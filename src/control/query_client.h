/* Asks the agent, and while that is down, the state folder itself. */
#ifndef TARRY_CONTROL_QUERY_CLIENT_H
#define TARRY_CONTROL_QUERY_CLIENT_H

#include "control/query.h"
#include "state/state_dir.h"

struct query_client {
    const struct config *config;
    int socket; /* -1 while the agent is down */
    struct state_dir state;
    /* With the agent down. */
    struct inquiry inquiry;
    struct timekeeper timekeeper;
    uint64_t in_drop_folder;
    struct spool spool;
    struct inbox inbox;
};

/* `use` applies with the agent down. Call query_client_close() whatever the result. */
bool query_client_open(struct query_client *client, const struct config *config, enum state_use use,
                       struct error *error);
void query_client_close(struct query_client *client);

/* Adds each part of the answer to `text`, and then calls `take`, which may be NULL. */
bool query_client_ask(struct query_client *client, struct request *request, struct buffer *text,
                      bool (*take)(struct buffer *text, struct error *error), struct error *error);

#endif
