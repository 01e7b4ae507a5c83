/* Lists, counts and cancels the messages that wait in the drop folder. Each call goes through the
 * folder file by file, and passes over what cannot be read. */
#ifndef TARRY_DROP_DROP_BROWSE_H
#define TARRY_DROP_DROP_BROWSE_H

#include "config/config.h"

/* If it fails, the listing stops. */
typedef bool drop_visitor(void *context, struct message *message, struct error *error);

bool drop_list(int folder, const struct spool_settings *settings, drop_visitor *visit,
               void *context, struct error *error);

struct drop_counts {
    uint64_t waiting_count;
    uint64_t cancelled_count; /* that the agent has yet to count as such */
    uint64_t size_bytes;
};

bool drop_count(int folder, const struct spool_settings *settings, struct drop_counts *counts,
                struct error *error);
/* Durably cancels each message that has the id, and tells how many there were. */
bool drop_cancel(int folder, const struct spool_settings *settings, struct span id, uint64_t *count,
                 struct error *error);

#endif
