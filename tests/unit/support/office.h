/* The agent's commands on the simulated disk, between a broker and handlers that both keep book. It
 * takes the place of platform/process.c. Commands are numbered, and all of a command follows from
 * its number. */
#ifndef TARRY_UNIT_SUPPORT_OFFICE_H
#define TARRY_UNIT_SUPPORT_OFFICE_H

#include "commands/command_service.h"

enum {
    OFFICE_MAX_ORDERS = 8192,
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
    unsigned starts;
    unsigned last_attempt;
    bool has_cancel;
    bool is_cancelled; /* its cancel was acknowledged before any start */
    bool has_receipt;
    char result_id[32];
};

/* A message in the broker's queue. */
struct letter {
    unsigned number;
    bool is_cancel;
    bool is_acknowledged;
    bool was_delivered;
    bool is_out;
};

struct office {
    struct command_service desk;
    bool is_open;
    struct handler handlers[KIND_COUNT];
    size_t body_bytes; /* 0 for any */
    unsigned order_count;
    struct order orders[OFFICE_MAX_ORDERS];
    unsigned letter_count;
    struct letter letters[2 * OFFICE_MAX_ORDERS];
    unsigned process_count;
    struct {
        pid_t id;
        int status;
    } processes[CONFIG_MAX_CONCURRENCY];
    pid_t last_process;
    unsigned last_started; /* a command's number */
};

extern struct office office;

void office_reset(uint64_t seed, int64_t inbox_bytes);
void office_close(void);
/* As rig_restart() and rig_reboot(). The wall clock goes on. */
void office_restart(void);
void office_reboot(void);

/* Both put a message in the broker's queue. Returns the command's number. */
unsigned office_order(enum kind kind, int64_t hold_ms);
void office_cancel(unsigned number);
/* One turn of the agent's loop, in which up to so many are delivered, and so many handlers end. */
void office_turn(unsigned deliveries, unsigned endings);
/* Drops the connection, with the acknowledgements that are on their way. */
void office_hang_up(void);
void office_do_anything(void);

/* Goes on until nothing is left, and returns how many commands have no result. */
unsigned office_drain(void);
/* Of its result, or "". */
const char *office_status(unsigned number);
const struct inbox_stats *office_stats(void);

#endif
