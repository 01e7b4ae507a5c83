/* Moves what senders have left in the drop folder into the spool, in the order in which they left
 * it. A file is removed only after its messages are durable in the spool, so a crash between the
 * two repeats them, with the same ids. */
#ifndef TARRY_DROP_IMPORTER_H
#define TARRY_DROP_IMPORTER_H

#include "drop/drop_folder.h"
#include "platform/poller.h"
#include "runtime/backoff.h"
#include "runtime/trouble_log.h"
#include "spool/spool.h"
#include "store/read_fault.h"

/* How far into a file the import has durably come. */
struct import_mark {
    struct drop_name name;
    uint32_t offset;
    uint64_t index;
};

struct importer {
    const struct config *config;
    const struct state_dir *state;
    struct spool *spool;
    struct counters *counters;

    int watch;
    bool has_work;
    struct backoff pause; /* while the spool is full, or the disk fails */
    struct import_mark mark;
    struct drop_name irremovable; /* the last file that is imported, and could not be removed */
    struct read_fault read_fault;
    uint64_t waiting_count;
    uint64_t waiting_bytes;
    struct trouble_log troubles;
};

void importer_open(struct importer *importer, const struct config *config,
                   const struct state_dir *state, struct spool *spool, struct counters *counters);
/* From now on it notices new files by itself. */
bool importer_start_watching(struct importer *importer, struct error *error);
void importer_close(struct importer *importer);

/* Has the next step look at the folder. A watching importer needs no such call. */
void importer_notice_files(struct importer *importer);
void importer_watch(const struct importer *importer, struct poller *poller);
/* Imports for a moment. Returns true if there is more to do at once. */
bool importer_step(struct importer *importer, const struct poller *poller);
/* Returns how many messages wait in the drop folder. */
uint64_t importer_waiting_count(const struct importer *importer);

/* Durably puts requests of the local protocol behind those that wait, to keep their order. */
bool importer_enqueue(struct importer *importer, struct span requests, size_t message_count,
                      struct instant now, struct error *error);

#endif
