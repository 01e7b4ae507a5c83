/* A declaration describes an exchange, a queue or a binding that has to exist on the broker. It
 * uses no AMQP library's types, so the same description can be declared, checked or exported. */
#ifndef TARRY_DELAY_DECLARATION_H
#define TARRY_DELAY_DECLARATION_H

#include "delay/destination.h"

#include <stddef.h>
#include <stdint.h>

enum declaration_kind {
    DECLARE_EXCHANGE,
    DECLARE_QUEUE,
    BIND_EXCHANGE,
    BIND_QUEUE,
    UNBIND_QUEUE,
};

enum declaration_mode {
    DECLARE_EXACTLY,    /* one that exists must have the same settings */
    DECLARE_IF_MISSING, /* one that exists is used as it is */
    DECLARE_CHECK,      /* passive: it only has to exist */
    DECLARE_TRY_CHECK,  /* passive, to learn whether the login may check; it need not exist */
    DECLARE_EXCLUSIVE,  /* a queue that ends with the connection */
};

/* Which exchanges and queues a login may check. From RabbitMQ 4.2.6 on, a check needs a permission
 * on that very queue or exchange. Each scope is a part of the one before it. */
enum check_scope {
    CHECK_EVERYTHING,
    CHECK_WAIT_QUEUES, /* the ladder's wait queues, and what CHECK_OWN covers */
    CHECK_OWN,         /* the exchange that it publishes to, and the queue that it reads */
    CHECK_NOTHING,
};

enum {
    DECLARATION_MAX_ARGUMENTS = 5,
};

struct argument {
    const char *name; /* NULL ends the list */
    const char *text; /* NULL if it is a number */
    int64_t number;
    bool is_void; /* in a binding, it matches any value. Definitions in JSON cannot have one */
};

struct declaration {
    enum declaration_kind kind;
    enum declaration_mode mode;
    const char *name;
    enum exchange_type type;
    const char *source; /* the exchange that a binding takes from */
    const char *key;
    /* Ask for an answer, which has the queue's length. Only then is its x-expires renewed. */
    bool is_answered;
    enum check_scope scope; /* for a check: the narrowest scope that includes it */
    struct argument arguments[DECLARATION_MAX_ARGUMENTS];
};

/* A declarer is a callback that receives declarations, in the order in which they must be made.
 * Each declaration is valid only during the call. */
struct declarer {
    void (*take)(void *context, const struct declaration *declaration);
    void *context;
};

/* Passes one declaration to a declarer. The other arguments initialise its fields, by name. */
#define DECLARE(declarer, ...)                                                                     \
    (declarer).take((declarer).context, &(struct declaration){__VA_ARGS__})

#endif
