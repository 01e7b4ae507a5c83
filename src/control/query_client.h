/* Puts a query to the agent. While the agent is down, it opens the state folder and answers the
 * query itself. */
#ifndef TARRY_CONTROL_QUERY_CLIENT_H
#define TARRY_CONTROL_QUERY_CLIENT_H

#include "control/query.h"
#include "state/state_dir.h"

struct query_client {
    const struct config *config;
    int socket; /* -1 while the agent is down */
    struct state_dir state;

    /* These are in use while the agent is down. */
    struct counters counters;
    struct timekeeper timekeeper;
    struct spool *spool;
    struct inbox *inbox;
    uint64_t drop_folder_count;
};

/* `use` applies if the agent is down. Call query_client_close() whatever the result. */
bool query_client_open(struct query_client *client, const struct config *config, enum state_use use,
                       struct error *error);
void query_client_close(struct query_client *client);
bool query_client_has_agent(const struct query_client *client);

/* Adds the whole answer to `text`. */
bool query_client_ask(struct query_client *client, const struct request *request,
                      struct buffer *text, struct error *error);
/* Prints the answer part by part, so that a long one need not fit in RAM. */
bool query_client_print(struct query_client *client, const struct request *request,
                        struct error *error);

#endif
