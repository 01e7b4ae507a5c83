/* The spool keeps messages on flash until the broker has confirmed them, within a hard cap on their
 * size. It drops a message only when that expires, is cancelled, or overflows under drop-oldest,
 * and it counts each. Messages leave through the outboxes of spool/outbox.h. */
#ifndef TARRY_SPOOL_SPOOL_H
#define TARRY_SPOOL_SPOOL_H

#include "config/config.h"
#include "state/counters.h"
#include "state/timekeeper.h"

struct spool;
struct outbox;

/* `folder` may be -1, for a spool that does not exist. The spool saves `counters` together with its
 * own state. Call spool_close() whatever the result. */
bool spool_open(struct spool **spool, int folder, const struct spool_settings *settings,
                struct counters *counters, const struct timekeeper *timekeeper,
                struct error *error);
/* `spool` may be NULL. */
void spool_close(struct spool *spool);
void spool_configure(struct spool *spool, const struct spool_settings *settings);
/* The drop folder is under the same cap, so its importer reports its size. */
void spool_set_drop_folder_bytes(struct spool *spool, uint64_t size_bytes);

/* Messages are added in transactions, which share one sync. Only one may be open at a time,
 * because a commit's result covers all that was added. Assertions check that. */
void spool_begin(struct spool *spool);
/* Adds a new message, and gives it its `seq`. */
bool spool_accept(struct spool *spool, struct message *message, struct error *error);
/* The same for a command's result, which may also use half of the reserved room. */
bool spool_add_result(struct spool *spool, struct message *message, struct error *error);
/* The same for a message from the drop folder, which may use all of the reserved room. The error is
 * ERROR_BAD_DATA if the message could not fit even an empty spool. */
bool spool_import(struct spool *spool, struct message *message, struct error *error);
/* Makes the transaction durable. If it fails, none of it may be reported as accepted. */
bool spool_commit(struct spool *spool, struct error *error);

/* A reading with `batch_ms` waits until its batch is closed. This closes all batches now, which
 * takes some steps. */
void spool_close_batches(struct spool *spool);
bool spool_is_closing_batches(const struct spool *spool);

/* Each target has one outbox, which lives as long as the spool. */
struct outbox *spool_outbox(struct spool *spool, enum target target);
/* Ends the pause of the messages that the broker has refused. */
void spool_retry_at_once(struct spool *spool);

/* Drops expired messages, closes batches, and saves and frees space when that is due. Call it at
 * the end of each turn of the loop. spool_due_ms() then returns the uptime by which the next turn
 * is needed. */
void spool_step(struct spool *spool);
int64_t spool_due_ms(const struct spool *spool);
void spool_save(struct spool *spool);

/* Where a search of the spool goes on in a later turn. A zeroed bookmark is the start. Clients hand
 * bookmarks back, so any value is safe. */
struct spool_bookmark {
    unsigned lanes_done;
    uint64_t index;
    uint32_t segment;
    uint32_t offset;
};

bool spool_bookmark_is_at_end(const struct spool_bookmark *bookmark);

/* `is_retry` tells whether the broker has refused the message. It returns whether to go on. */
typedef bool spool_list_visitor(void *context, struct message *message, bool is_retry);
/* Visits as many waiting messages as one turn should read, and moves the bookmark past them. */
bool spool_list(struct spool *spool, struct spool_bookmark *bookmark, spool_list_visitor *visit,
                void *context, struct error *error);

/* `is_cancelled` is false for a message that may already be on its way to the broker. */
typedef void spool_cancel_visitor(void *context, bool is_cancelled);
/* Durably cancels the messages that have the id, as far as one turn should search and write, and
 * moves the bookmark past them. */
bool spool_cancel(struct spool *spool, struct span id, struct spool_bookmark *bookmark,
                  spool_cancel_visitor *visit, void *context, struct error *error);

struct spool_stats {
    uint64_t pending_count;        /* each reading of a batch counts */
    uint64_t retry_count;          /* of messages that the broker has refused */
    uint64_t awaiting_clock_count; /* 0 once the clock is trusted */
    uint64_t size_bytes;           /* with the drop folder */
    uint64_t max_size_bytes;
};

struct spool_stats spool_stats(const struct spool *spool);
/* Returns how many records the target has for its outbox. */
uint64_t spool_count(const struct spool *spool, enum target target);
/* Returns 0 if no high-priority message could go out, and otherwise a number that each new one
 * changes. */
uint64_t spool_high_mark(const struct spool *spool);
/* Returns the disk's failure while it lasts, and otherwise NULL. */
const struct error *spool_trouble(const struct spool *spool);
/* Fails if the spool is full, or if its disk is failing. */
bool spool_check(const struct spool *spool, struct error *error);

#endif
