/* The journal is the inbox's log, together with the index that follows from it. The last whole
 * record of a command counts, with the notes that come after it.
 *
 * After any failure the journal is stale: it refuses everything until a replay has made the index
 * agree with the flash again. */
#ifndef TARRY_INBOX_JOURNAL_H
#define TARRY_INBOX_JOURNAL_H

#include "config/config.h"
#include "inbox/index.h"
#include "runtime/trouble_log.h"
#include "state/timekeeper.h"
#include "store/log.h"
#include "store/log_reader.h"

struct journal {
    const struct command_settings *settings;
    struct counters *counters;
    const struct timekeeper *timekeeper;
    struct log log;
    struct inbox_index index;
    struct buffer head;
    bool is_stale;
    struct log_reader replay;    /* where it goes on, while the index is loading */
    uint64_t damaged_below;      /* records before this index are lost, and counted */
    struct trouble_log troubles; /* of the disk. An outage ends with the next good commit */
};

/* It starts stale. `folder` may be -1. Call journal_close() whatever the result. */
bool journal_open(struct journal *journal, int folder, const struct command_settings *settings,
                  struct counters *counters, const struct timekeeper *timekeeper,
                  struct error *error);
void journal_close(struct journal *journal);
/* A replay goes in bounded steps. The journal is stale until the last, and stays so if one fails.
 */
void journal_start_replay(struct journal *journal);
bool journal_is_replaying(const struct journal *journal);
void journal_continue_replay(struct journal *journal);

uint32_t journal_segment_bytes(const struct journal *journal);
/* Returns how much the command would take on flash. */
uint64_t journal_size_of(struct journal *journal, const struct command *command);

/* The command points into `record`. */
bool journal_read(struct journal *journal, const struct index_entry *entry, struct buffer *record,
                  struct command *command);
/* The change shows in the index at once, and is durable after a commit. */
bool journal_write(struct journal *journal, const struct command *command);
bool journal_commit(struct journal *journal);
/* Writes again what still counts of the oldest segment, and removes that segment. It commits.
 * Returns false if it has failed, or has gained nothing. */
bool journal_compact(struct journal *journal);

#endif
