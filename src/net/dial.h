/* Makes a TCP connection without blocking. It looks up the host name, and then starts a connection
 * attempt to one more address each second until one succeeds. An address that never answers
 * therefore does not hold up the others. */
#ifndef TARRY_NET_DIAL_H
#define TARRY_NET_DIAL_H

#include "base/error.h"
#include "net/progress.h"
#include "net/resolver.h"
#include "net/tcp.h"
#include "platform/poller.h"

enum {
    DIAL_MAX_ATTEMPTS = 10,
};

/* A connection attempt that is still under way. `address` is an index into the resolution. */
struct dial_attempt {
    int fd;
    unsigned address;
    int64_t deadline_ms;
};

struct dial {
    int lookup_fd;
    struct tcp_socket socket; /* the connection, once it is done */
    unsigned address;         /* that connection's address, where the next search starts */
    uint64_t tried;           /* a bit for each address */
    int failure;              /* the most telling errno so far */
    uint64_t ended_bytes;     /* on the wire, of the lookup and of the sockets that are closed */
    int64_t next_attempt_ms;
    unsigned attempt_count;
    struct dial_attempt attempts[DIAL_MAX_ATTEMPTS];
    struct resolution resolution;
};

void dial_open(struct dial *dial);
/* Call it again after each wait, until it is done or has failed. */
enum progress dial_step(struct dial *dial, const char *host, uint16_t port, struct error *error);
void dial_watch(const struct dial *dial, struct poller *poller);
bool dial_has_resolved(const struct dial *dial);
bool dial_has_untried_address(const struct dial *dial);
/* Returns what it has put on the wire so far. See net/wire_cost.h. */
uint64_t dial_wire_bytes(const struct dial *dial);
/* Makes the next connection start with the address that was last connected to. */
void dial_repeat_address(struct dial *dial);
/* Closes every socket. Further calls of dial_step() go on with the addresses not yet tried. */
void dial_close(struct dial *dial);

#endif
