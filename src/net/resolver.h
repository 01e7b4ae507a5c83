/* Looks up host names without blocking the event loop. getaddrinfo() blocks, so it runs in a child
 * process, which exits once it has sent the answer. A thread would add 3 KiB of code. */
#ifndef TARRY_NET_RESOLVER_H
#define TARRY_NET_RESOLVER_H

#include <netinet/in.h>
#include <stdbool.h>

enum {
    RESOLVER_MAX_ADDRESSES = 48, /* as many as musl gives */
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct resolution {
    int failure; /* for gai_strerror(); 0 on success */
    unsigned count;
    union address addresses[RESOLVER_MAX_ADDRESSES]; /* IPv6 and IPv4 take turns */
};

/* Starts a lookup. Returns a descriptor that becomes readable when the answer is there, or -1.
 * Close it to give up. The child also waits until the kernel's random pool is seeded, so that the
 * TLS handshake does not block on that later. */
int resolver_start(const char *host, uint16_t port);
/* Returns whether the answer has come, and if so fills `resolution`. */
bool resolver_finish(int fd, struct resolution *resolution);

#endif
