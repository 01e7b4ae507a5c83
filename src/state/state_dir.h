/* The state folder: its layout, its format version, and who may use it. */
#ifndef TARRY_STATE_STATE_DIR_H
#define TARRY_STATE_STATE_DIR_H

#include "config/config.h"

#include <sys/types.h>

/* Descriptors, or -1 for what does not exist. */
struct state_dir {
    int root;
    int spool;
    int drop;
    gid_t group;
};

enum state_use {
    STATE_FOR_AGENT,    /* makes all of it, and keeps other agents out */
    STATE_FOR_SENDER,   /* makes what dropping a message takes */
    STATE_FOR_READING,  /* makes nothing */
    STATE_FOR_AMENDING, /* makes nothing, and keeps agents out */
};

/* A folder in a newer format is refused untouched. Call state_dir_close() whatever the result. */
bool state_dir_open(struct state_dir *state, const struct config *config, enum state_use use,
                    struct error *error);
void state_dir_close(struct state_dir *state);

#endif
