/* Asks the agent, and while that is down, the state folder itself. */
#ifndef TARRY_CLIENT_INQUIRER_H
#define TARRY_CLIENT_INQUIRER_H

#include "agent/inquiry.h"
#include "spool/state_dir.h"

struct inquirer {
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

/* `use` applies with the agent down. Call inquirer_close() whatever the result. */
bool inquirer_open(struct inquirer *inquirer, const struct config *config, enum state_use use,
                   struct error *error);
void inquirer_close(struct inquirer *inquirer);

/* Adds each part of the answer to `text`, and then calls `take`, which may be NULL. */
bool inquirer_ask(struct inquirer *inquirer, struct request *request, struct buffer *text,
                  bool (*take)(struct buffer *text, struct error *error), struct error *error);

#endif
