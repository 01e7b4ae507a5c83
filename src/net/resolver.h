/* Name lookup that never holds up the loop. getaddrinfo() blocks, so it gets a process of its
 * own, which ends with the answer. A thread would add 3 KiB of code. */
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

/* Returns a descriptor that is readable once the answer is there, or -1. Close it to give up.
 * The answer also waits for the kernel's random pool, so that a TLS handshake will not. */
int resolver_start(const char *host, uint16_t port);
/* Tells whether the answer has come. */
bool resolver_finish(int fd, struct resolution *resolution);

#endif
