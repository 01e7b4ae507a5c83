/* The agent's storage on the simulated disk, between a sender and a broker that both keep book.
 * Messages are numbered, and all of a message follows from its number. */
#ifndef TARRY_TESTS_RIG_H
#define TARRY_TESTS_RIG_H

#include "drop/importer.h"
#include "spool/outbox.h"

enum {
    RIG_MAX_MESSAGES = 8192,
    RIG_AGENT = 0, /* the user */
};

struct fate {
    bool is_accepted;
    bool is_dropped;
    bool is_unroutable;
    bool may_be_cancelled;
    bool is_cancelled;
    int64_t due_ms; /* by the machine's wall clock */
    unsigned publishes;
    unsigned confirms;
};

struct rig {
    struct config config;
    bool is_uniform;          /* every message goes to one lane */
    bool has_large_bodies;    /* every other message has 16 to 32 KiB of small integers */
    bool has_batches;         /* most messages are readings that wait for a batch */
    int64_t longest_delay_ms; /* that the broker can do. If it is set, delays are up to 20 s */
    struct state_dir state;
    struct counters counters;
    struct spool *spool; /* NULL while the agent is down */
    struct timekeeper timekeeper;
    struct importer importer;
    struct outbox *outboxes[TARGET_COUNT];
    uint32_t last_tag;

    unsigned sent_count;
    struct fate fates[RIG_MAX_MESSAGES];
    uint16_t seq_owners[TARGET_COUNT][2 * RIG_MAX_MESSAGES]; /* a message's number plus one */
    const char *violation;                                   /* the first broken promise */
    struct error error;
};

extern struct rig rig;

void rig_require(bool holds, const char *violation);

/* Starts an agent on an empty disk. */
void rig_reset(uint64_t seed, int64_t max_size_bytes);
/* The same, for a broker that can delay by 4 s at most. */
void rig_reset_with_max_delay(uint64_t seed, int64_t max_size_bytes);
/* The same, with batches that are compressed for every other seed. */
void rig_reset_with_batches(uint64_t seed, int64_t max_size_bytes);
/* Ends the agent as SIGKILL would, and starts another. */
void rig_restart(void);
void rig_reboot(void);
void rig_stop(void);
void rig_start(void);

/* These three return how many were accepted. */
unsigned rig_send(unsigned count);
/* Leaves one group in the drop folder, as that user. */
unsigned rig_leave(unsigned count, unsigned user);
/* Leaves that many small groups as two users, and imports them. */
unsigned rig_drop(unsigned count);
void rig_import(void);
/* Returns NULL for a message that nobody sent. It compares the id, key, body, target and `seq`. */
struct fate *rig_identify(const struct message *message);
/* Returns the message with that number, without its id, key and body. */
struct message rig_message(unsigned number);
/* Publishes up to `count`, of which the broker refuses about `refused_percent`. */
void rig_publish(enum target target, unsigned count, unsigned refused_percent);
bool rig_cancel(unsigned number);
void rig_wait(int64_t duration_ms);
/* One of the above, by chance. */
void rig_do_anything(void);

/* Goes on until nothing is left, and returns how many accepted messages were never confirmed. */
unsigned rig_drain(void);
unsigned rig_count_lost(void);
uint64_t rig_total(enum counter counter);

#endif
