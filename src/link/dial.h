/* Makes a TCP connection without ever waiting: looks the name up, then tries each address. */
#ifndef TARRY_LINK_DIAL_H
#define TARRY_LINK_DIAL_H

#include "base/error.h"
#include "platform/poller.h"
#include "platform/resolver.h"

enum progress {
    PROGRESS_WAITING,
    PROGRESS_DONE,
    PROGRESS_FAILED,
};

struct dial {
    int lookup_fd;
    int fd; /* the connection, once it is done */
    struct resolution resolution;
    unsigned tried;
    int64_t deadline_ms;
};

#define DIAL_IDLE ((struct dial){.lookup_fd = -1, .fd = -1})

/* Call it again after each wait, until it is done or has failed. */
enum progress dial_step(struct dial *dial, const char *host, uint16_t port, struct error *error);
void dial_watch(const struct dial *dial, struct poller *poller);
void dial_close(struct dial *dial);

#endif
