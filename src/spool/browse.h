/* Reads the messages that wait in the lanes and in the batch logs, a bounded number in each turn.
 * It changes nothing. */
#ifndef TARRY_SPOOL_BROWSE_H
#define TARRY_SPOOL_BROWSE_H

#include "spool/lanes.h"
#include "spool/spool.h"
#include "store/log_reader.h"

enum browse_direction {
    BROWSE_FORWARDS,
    BROWSE_BACKWARDS, /* from the last lane to the first. Each lane is still read from its head */
};

enum browse_result {
    BROWSE_FOUND,
    BROWSE_STOPPED, /* at the end, or after as much as one turn should read */
    BROWSE_FAILED,
};

struct browser {
    struct lanes *lanes;
    enum browse_direction direction;
    unsigned lanes_done;
    uint64_t effort;
    struct log_reader reader;
    struct buffer record;

    /* Where the message is that was found last. */
    unsigned log_number;
    struct log_position place;
};

struct browser browse_start(struct lanes *lanes, const struct spool_bookmark *bookmark,
                            enum browse_direction direction);
/* The message is valid until the next call. */
enum browse_result browse_next(struct browser *browser, struct message *message,
                               struct error *error);
/* Makes the message that was found last the next one again. */
void browse_step_back(struct browser *browser);
/* Frees the browser, and returns where the next one goes on. */
struct spool_bookmark browse_end(struct browser *browser);
bool browse_is_at_end(const struct spool_bookmark *bookmark);

#endif
