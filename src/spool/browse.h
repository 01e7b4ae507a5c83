/* Reads the messages that wait, and changes nothing. */
#ifndef TARRY_SPOOL_BROWSE_H
#define TARRY_SPOOL_BROWSE_H

#include "drop/drop_folder.h"
#include "spool/spool.h"
#include "store/log_reader.h"

/* Where browsing goes on. Zeroed, it is the start. Any value is safe. */
struct bookmark {
    unsigned step; /* SPOOL_LANES once every lane is done */
    struct log_position position;
};

/* Set the first three, and zero the rest. */
struct browser {
    struct spool *spool;
    struct bookmark bookmark;
    bool goes_backwards; /* over the lanes, so that none that moves to a retry lane is missed */

    /* Of the message that was read last. */
    unsigned lane;
    struct log_position place;

    uint64_t effort;
    struct log_reader reader;
    struct buffer record;
};

/* False at the end, after a failure, and after as much as one turn of the agent should read.
 * `error->kind` is 0 unless it is a failure. */
bool browse_next(struct browser *browser, struct message *message, struct error *error);
void browse_end(struct browser *browser);

/* `found` tells whether the message is struck out. Returning false stops it. */
typedef bool drop_visitor(void *context, const struct drop_name *name,
                          const struct segment_search *found, struct message *message,
                          struct error *error);
/* In the order of import. It passes over what cannot be read. */
bool browse_drop_folder(int folder, const struct config *config, drop_visitor *visit, void *context,
                        struct error *error);

#endif
