/* Serves the local socket. All that the clients send in one turn of the loop shares one sync, and
 * no answer leaves before it. A client that is slow, stuck or wrong affects no other. */
#ifndef TARRY_CONTROL_LOCAL_SERVER_H
#define TARRY_CONTROL_LOCAL_SERVER_H

#include "control/query.h"
#include "drop/importer.h"
#include "platform/poller.h"

#include <sys/types.h>

enum {
    LOCAL_SERVER_MAX_CLIENTS = 32,
};

struct client {
    int fd;
    bool is_ending;    /* after an error, or the end of its input */
    bool has_accepted; /* in this turn */
    bool has_more;     /* `input` holds requests for a later turn */
    int64_t active_ms;
    int64_t served_ms; /* when it came, or last got an answer */
    struct buffer input;
    struct buffer answers;
};

struct local_server {
    const struct config *config;
    struct spool *spool;
    const struct timekeeper *timekeeper;
    struct importer *importer;
    const struct inquiry *inquiry;

    int listener;
    int64_t accept_after_ms;
    int64_t admitted_ms;
    /* One client's messages, while earlier ones wait in the drop folder, which they must follow. */
    struct buffer latecomers;
    size_t latecomer_count;
    size_t client_count;
    struct client clients[LOCAL_SERVER_MAX_CLIENTS];
};

/* The fields before `listener` must be set. */
bool local_server_open(struct local_server *server, gid_t group, struct error *error);
void local_server_close(struct local_server *server);

void local_server_watch(const struct local_server *server, struct poller *poller);
void local_server_step(struct local_server *server, const struct poller *poller);

#endif
