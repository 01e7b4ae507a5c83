/* Sends messages through a running tarry agent. It needs only the C library, allocates nothing,
 * raises no signal, and may be called from any thread. */
#ifndef TARRY_H
#define TARRY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns 0 once the message is on flash. A NULL `key` is the configured one. Otherwise it returns
 * a code from sysexits.h:
 *   EX_USAGE, EX_DATAERR    a bad key or delay; a body that is too large
 *   EX_UNAVAILABLE          no agent listens
 *   EX_NOPERM               this user is not in [agent] group
 *   EX_TEMPFAIL             the spool is full
 *   EX_IOERR                the disk fails, or no answer came: it may be delivered all the same */
int tarry_send(int64_t delay_ms, const void *body, size_t size, const char *key);

enum tarry_priority {
    TARRY_NORMAL,
    TARRY_HIGH,
    TARRY_LOW
};

/* Zero what you do not set. Each field is as the flag of `tarry send`. */
struct tarry_message {
    const void *body;
    size_t size;
    const char *key;
    const char *id;
    const char *type;
    const char *content_type;
    const char *const *headers; /* "NAME=VALUE", in a list that ends with NULL */
    int64_t delay_ms;
    int64_t at_ms; /* since 1970 */
    int64_t expire_ms;
    enum tarry_priority priority;
    int is_command;
    int is_held;
    const char *socket; /* else $TARRY_SOCKET, else /run/tarry/tarry.sock */
};

struct tarry_answer {
    char text[400]; /* the message's id, or why it was refused */
};

/* As tarry_send(). `answer` may be NULL. */
int tarry_send_message(const struct tarry_message *message, struct tarry_answer *answer);
/* The same for a reading of one line, which may wait for `batch_ms` to travel in a batch. */
int tarry_send_batched(const struct tarry_message *message, int64_t batch_ms,
                       struct tarry_answer *answer);

#ifdef __cplusplus
}
#endif

#endif
