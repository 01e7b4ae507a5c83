/* An exchange, queue or binding that has to exist on the broker, in no library's terms. */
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
    DECLARE_EXACTLY,
    DECLARE_IF_MISSING, /* one that exists is used as it is */
    DECLARE_CHECK,      /* passive: it only has to exist */
    DECLARE_TRY_CHECK,  /* passive, only to learn whether the login may: it need not exist */
    DECLARE_EXCLUSIVE,  /* a queue that ends with the connection */
};

/* What a login may check. From RabbitMQ 4.2.6 on, a check needs a permission on the very queue or
 * exchange. Each scope is a part of the one before it. */
enum check_scope {
    CHECK_EVERYTHING,
    CHECK_WAIT_QUEUES, /* those, and its own */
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
};

struct declaration {
    enum declaration_kind kind;
    enum declaration_mode mode;
    const char *name;
    enum exchange_type type;
    const char *source; /* the exchange that a binding takes from */
    const char *key;
    bool is_answered;       /* with a queue's length. Only then does its x-expires start afresh */
    enum check_scope scope; /* of a check: the narrowest that includes it */
    struct argument arguments[DECLARATION_MAX_ARGUMENTS];
};

/* Takes declarations in the order in which they must be made. Each is valid during the call. */
struct declarer {
    void (*take)(void *context, const struct declaration *declaration);
    void *context;
};

#define DECLARE(declarer, ...)                                                                     \
    (declarer).take((declarer).context, &(struct declaration){__VA_ARGS__})

#endif
