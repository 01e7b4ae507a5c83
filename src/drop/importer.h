/* Moves what senders have left in the drop folder into the spool, in the order in which they left
 * it, and in bounded steps. A file is removed, or renamed to say how much of it is imported, only
 * after those messages are durable in the spool. A crash between the two repeats the messages of
 * one step, with the same ids. */
#ifndef TARRY_DROP_IMPORTER_H
#define TARRY_DROP_IMPORTER_H

#include "drop/drop_writer.h"
#include "drop/import_step.h"
#include "platform/poller.h"
#include "runtime/backoff.h"
#include "runtime/trouble_log.h"

struct importer {
    struct import_services services;
    const struct state_dir *state;

    int watch;
    bool has_work;
    bool needs_survey;     /* before the import can go on */
    bool has_arrivals;     /* since the last survey began */
    uint64_t arrived_turn; /* the highest among them */
    struct drop_survey survey;
    struct drop_tally tally; /* of the last survey, and of what this module has done since */
    struct import_queue queue;

    struct backoff pause;         /* while the spool is full, or the disk fails */
    struct drop_file irremovable; /* the last file that is imported, and could not be removed */
    struct read_fault read_fault;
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
/* Whether it is still finding out what waits. That takes a few turns of the loop at most, in which
 * no new message can be given its place in the order. */
bool importer_is_surveying(const struct importer *importer);
/* Whether messages wait that are about to reach the spool, with no pause in their way. */
bool importer_is_busy(const struct importer *importer);

/* Durably puts a group behind the messages that wait, to keep their order. */
bool importer_enqueue(struct importer *importer, const struct drop_group *group,
                      struct error *error);

#endif
