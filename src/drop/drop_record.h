/* Writes and reads the records of a file in the drop folder. They are those of a segment, and their
 * serial number holds what a lane would have told. */
#ifndef TARRY_DROP_DROP_RECORD_H
#define TARRY_DROP_DROP_RECORD_H

#include "config/config.h"
#include "drop/drop_file.h"
#include "store/segment.h"

/* Messages that are accepted together. */
struct drop_group {
    struct span requests; /* of the local protocol */
    size_t count;
    struct instant accepted;
};

/* Returns the most that the group can take in a file. */
uint64_t drop_record_most_bytes(const struct drop_group *group);
/* Writes the group at the file's end, as its last turn, and updates its count and its end. Nothing
 * is left after that end. A failure sets errno. */
bool drop_record_write_group(int fd, struct drop_file *file, const struct drop_group *group);

/* Returns a search for the records that are not yet imported. The file is open as `fd`. */
struct segment_search drop_record_search(const struct drop_file *file, int fd,
                                         const struct spool_settings *settings);

enum drop_record_result {
    DROP_RECORD_FOUND,
    DROP_RECORD_NOT_YET, /* the search has moved on through damage, and there is more */
    DROP_RECORD_NONE_LEFT,
    DROP_RECORD_FAILED, /* errno is set */
};

/* Does what segment_read() does, in bounded steps. */
enum drop_record_result drop_record_read(struct segment_search *search, struct buffer *record);
uint64_t drop_record_turn(const struct drop_file *file, const struct segment_search *found);
/* Returns false for a record that the socket would not have taken as a message. */
bool drop_record_decode(struct span record, const struct segment_search *found,
                        struct message *message);

#endif
