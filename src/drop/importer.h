/* Moves what senders have left in the drop folder into the spool, in their order. A file goes only
 * after its messages are durable there, so a crash between the two repeats them, with their ids. */
#ifndef TARRY_DROP_IMPORTER_H
#define TARRY_DROP_IMPORTER_H

#include "drop/drop_folder.h"
#include "platform/poller.h"
#include "runtime/backoff.h"
#include "spool/spool.h"

/* How far into a file the import has durably come. */
struct import_mark {
    struct drop_name name;
    uint32_t offset;
    uint64_t index;
};

struct importer {
    const struct config *config;
    struct spool *spool;
    const struct state_dir *state;
    int watch;
    bool has_work;
    struct backoff pause; /* while the spool is full, or the disk fails */
    struct import_mark mark;
    struct drop_name irremovable; /* the last that is imported, and still there */
    struct read_fault read_fault;
    uint64_t waiting_count;
    struct error trouble;
};

bool importer_open(struct importer *importer, const struct config *config, struct spool *spool,
                   const struct state_dir *state, struct error *error);
void importer_close(struct importer *importer);

void importer_watch(const struct importer *importer, struct poller *poller);
/* Imports for a moment. Returns true if there is more to do at once. */
bool importer_step(struct importer *importer, const struct poller *poller);
/* Durably puts requests of the local protocol behind those that wait, to keep their order. */
bool importer_enqueue(struct importer *importer, struct span requests, size_t message_count,
                      struct instant now, struct error *error);

#endif
