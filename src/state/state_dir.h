/* Opens the state folder, where tarry keeps everything that must survive a restart. This module
 * owns the folder's layout, its format version and its permissions. Inside it, `spool` holds the
 * messages that wait for the broker, and `drop` takes messages from senders while no agent runs. */
#ifndef TARRY_STATE_STATE_DIR_H
#define TARRY_STATE_STATE_DIR_H

#include "config/config.h"

#include <sys/types.h>

/* Each folder is a descriptor, or -1 if it does not exist. */
struct state_dir {
    int root;
    int spool;
    int drop;
    gid_t group;
};

enum state_use {
    STATE_FOR_AGENT,    /* creates every folder, and locks out other agents */
    STATE_FOR_SENDER,   /* creates only what a sender needs to drop a message */
    STATE_FOR_READING,  /* creates nothing */
    STATE_FOR_AMENDING, /* creates nothing, and locks out agents */
};

/* Looks up [agent] group, which gives FOLDER_NO_GROUP if it is not set. */
bool state_dir_find_group(const struct config *config, gid_t *group, struct error *error);
/* A folder in a newer format is refused untouched. Call state_dir_close() whatever the result. */
bool state_dir_open(struct state_dir *state, const struct config *config, enum state_use use,
                    struct error *error);
void state_dir_close(struct state_dir *state);
/* Whether an agent has ever opened it. */
bool state_dir_has_had_agent(const struct config *config);

#endif
