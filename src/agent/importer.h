/* Moves what senders have left in the drop folder into the spool, in their order. A file goes only
 * after its messages are durable there, so a crash between the two repeats them, with their ids. */
#ifndef TARRY_AGENT_IMPORTER_H
#define TARRY_AGENT_IMPORTER_H

#include "base/backoff.h"
#include "platform/poller.h"
#include "spool/drop.h"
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
    int folder;
    int watch;
    bool has_work;
    struct backoff pause; /* while the spool is full, or the disk fails */
    struct import_mark mark;
    uint64_t waiting_count;
    struct error trouble;
};

bool importer_open(struct importer *importer, const struct config *config, struct spool *spool,
                   int folder, struct error *error);
void importer_close(struct importer *importer);

void importer_watch(const struct importer *importer, struct poller *poller);
/* Imports for a moment. Returns true if there is more to do at once, and intake should wait. */
bool importer_step(struct importer *importer, const struct poller *poller);

#endif
