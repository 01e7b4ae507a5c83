/* The agent's commands on the simulated disk, between a broker and handlers that both keep book. It
 * takes the place of platform/process.c. Commands are numbered, and all of a command follows from
 * its number. */
#ifndef TARRY_UNIT_SUPPORT_COMMAND_RIG_H
#define TARRY_UNIT_SUPPORT_COMMAND_RIG_H

#include "commands/command_service.h"

enum {
    COMMAND_RIG_MAX_ORDERS = 32768,
};

enum kind {
    KIND_PLAIN,
    KIND_FLAKY, /* succeeds at its third attempt */
    KIND_BROKEN,
    KIND_ONCE,
    KIND_DETACHED,
    KIND_HELD,
    KIND_COUNT,
};

struct order {
    enum kind kind;
    int64_t due_ms;
    size_t body_bytes; /* 0 for the rig's */
    unsigned starts;
    unsigned last_attempt;
    bool has_cancel;
    bool is_cancelled; /* its cancel was acknowledged before any start */
    bool has_receipt;
    bool is_forgotten;        /* the agent has said so of its cancel */
    unsigned duplicate_count; /* of the answers that say so */
    char result_id[32];
};

/* A message in the broker's queue. */
struct queued {
    unsigned number;
    bool is_cancel;
    bool is_acknowledged;
    bool was_delivered;
    bool is_out;
    bool is_with_lost_connection; /* the broker has not noticed that yet */
    unsigned turn;                /* of its last delivery */
};

/* The agent's subscription to one of the broker's queues. */
struct subscription {
    bool is_active;
    unsigned prefetch;
    unsigned unacknowledged_count;
    unsigned first_open; /* all before it are acknowledged */
};

struct command_rig {
    struct inbox *inbox;
    struct locks locks;
    struct groups groups;
    struct command_service service;
    struct consumer_callbacks callbacks;
    bool is_open;
    struct handler handlers[KIND_COUNT];
    size_t body_bytes; /* 0 for any */
    bool may_reorder;  /* a broker that refuses a receipt lets the result overtake it */
    unsigned order_count;
    unsigned queued_count;
    unsigned copy_count;
    int64_t remember_ms; /* that cancels ask for, or 0 */
    struct subscription subscription;
    struct subscription copy_subscription;
    unsigned delivery_count; /* from the command queue */
    unsigned last_turn;
    unsigned process_count;
    struct {
        pid_t id;
        int status;
    } processes[CONFIG_MAX_CONCURRENCY];
    bool cannot_fork;
    unsigned fork_count; /* with those that have failed */
    struct {
        unsigned number;
        unsigned attempt;
        bool is_detached;
    } prepared;
    pid_t last_process;
    unsigned last_started; /* a command's number */
    /* These come last, so that a reset need only clear what was used. */
    struct order orders[COMMAND_RIG_MAX_ORDERS];
    struct queued queue[2 * COMMAND_RIG_MAX_ORDERS];
    struct queued copies[COMMAND_RIG_MAX_ORDERS]; /* the cancel queue */
};

extern struct command_rig commands;

/* The broker's two queues are in command_queues.c. */

/* Does what the agent's consumers would, and then delivers up to so many from each queue. */
void command_rig_deliver(unsigned most);
/* Does what the agent's consumers would after a commit. */
void command_rig_pump(void);
void command_rig_take_ack(struct queued *queued);
/* The broker takes back all that it has delivered, and that is not acknowledged. */
void command_rig_take_back(void);
/* Drops the connection, with the acknowledgements that are on their way. */
void command_rig_hang_up(void);
/* The same, but the broker keeps what it has delivered until command_rig_notice_loss(). */
void command_rig_lose_connection(void);
void command_rig_notice_loss(void);

void command_rig_reset(uint64_t seed, int64_t inbox_bytes);
void command_rig_close(void);
/* As rig_restart() and rig_reboot(). The wall clock goes on. */
void command_rig_restart(void);
void command_rig_reboot(void);

/* From now on the broker copies each cancel into a cancel queue. */
void command_rig_use_cancel_queue(void);
/* Both put a message in the broker's queue. Returns the command's number. */
unsigned command_rig_order(enum kind kind, int64_t hold_ms);
void command_rig_cancel(unsigned number);
/* Numbers a command that is not sent yet. command_rig_send() sends it, or sends one again. */
unsigned command_rig_plan(enum kind kind);
void command_rig_send(unsigned number);
/* One turn of the agent's loop, in which up to so many are delivered, and so many handlers end. */
void command_rig_turn(unsigned deliveries, unsigned endings);
/* Confirms the answers that are in the spool. */
void command_rig_publish(void);
void command_rig_do_anything(void);

/* Goes on until nothing is left, and returns how many commands have no result. */
unsigned command_rig_drain(void);
/* Of its result, or "". */
const char *command_rig_status(unsigned number);
/* Counts the commands that lack their result, and the holds that lack their receipt. */
unsigned command_rig_count_unanswered(void);

/* These are for a broker that speaks to the agent's own consumer and publisher. */
struct span command_rig_body(const struct queued *queued);
const char *command_rig_type(const struct queued *queued);
void command_rig_take_answer(const struct message *message);
void command_rig_end_handlers(unsigned count);

#endif
