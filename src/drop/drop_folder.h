/* The drop folder is where senders leave messages while the agent is down. A file in it holds
 * records as a segment does. Its name starts with its turn, which is its place in the order of
 * import. See docs/storage-format.md. */
#ifndef TARRY_DROP_DROP_FOLDER_H
#define TARRY_DROP_DROP_FOLDER_H

#include "state/state_dir.h"
#include "store/segment.h"

enum {
    DROP_NAMES_AT_ONCE = 128,
};

struct drop_name {
    char text[48];
};

struct drop_survey {
    uint64_t size_bytes;
    uint64_t finished_bytes; /* without drafts, and whatever else is there */
    uint64_t largest_bytes;
    uint64_t message_count;
    uint64_t last_turn;
    size_t name_count;
    struct drop_name names[DROP_NAMES_AT_ONCE]; /* those whose turns are next, in order */
};

/* Measures the folder. It names and counts only the files whose names sort after `after`. */
bool drop_survey(int folder, const char *after, struct drop_survey *survey, struct error *error);
uint64_t drop_message_count(const struct drop_name *name);

/* Returns a search for the records of that file, which is open as `file`. */
struct segment_search drop_search(const struct drop_name *name, int file);
bool drop_decode(struct span record, uint64_t serial, struct message *message);

/* Stores requests of the local protocol, and returns once they are durable. It keeps the state
 * folder within `max_size`. */
bool drop_put(const struct state_dir *state, const struct config *config, struct span requests,
              size_t message_count, struct instant now, struct error *error);
bool drop_remove(int folder, const struct drop_name *name);
/* Removes what senders that died have left half-written, and whatever else has no turn. */
void drop_remove_stale(int folder);

#endif
