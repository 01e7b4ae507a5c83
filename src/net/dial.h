/* Makes a TCP connection without ever waiting. It looks the name up, and then starts on a further
 * address each second until one answers, so that silent addresses hold up no other. */
#ifndef TARRY_NET_DIAL_H
#define TARRY_NET_DIAL_H

#include "base/error.h"
#include "net/resolver.h"
#include "platform/poller.h"

enum progress {
    PROGRESS_WAITING,
    PROGRESS_DONE,
    PROGRESS_FAILED,
};

enum {
    DIAL_MAX_CALLS = 10,
};

/* A connect() that has not ended. */
struct dial_call {
    int fd;
    unsigned address;
    int64_t deadline_ms;
};

struct dial {
    int lookup_fd;
    int fd;           /* the connection, once it is done */
    unsigned address; /* of that connection. The search for the next starts here */
    uint64_t tried;   /* a bit for each address */
    int failure;      /* the most telling errno so far */
    int64_t next_call_ms;
    unsigned call_count;
    struct dial_call calls[DIAL_MAX_CALLS];
    struct resolution resolution;
};

void dial_open(struct dial *dial);
/* Call it again after each wait, until it is done or has failed. */
enum progress dial_step(struct dial *dial, const char *host, uint16_t port, struct error *error);
void dial_watch(const struct dial *dial, struct poller *poller);
bool dial_has_resolved(const struct dial *dial);
bool dial_has_untried_address(const struct dial *dial);
/* Has the next steps start with the address that was last connected to. */
void dial_repeat_address(struct dial *dial);
/* Further steps go on with the addresses that have not had their turn. */
void dial_close(struct dial *dial);

#endif
