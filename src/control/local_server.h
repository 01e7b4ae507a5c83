/* Serves the local socket. All that the clients send in one turn of the loop shares one sync, and
 * no answer leaves before that sync. A client that is slow, stuck or wrong affects no other. */
#ifndef TARRY_CONTROL_LOCAL_SERVER_H
#define TARRY_CONTROL_LOCAL_SERVER_H

#include "control/query.h"
#include "drop/importer.h"
#include "platform/poller.h"

enum {
    LOCAL_SERVER_MAX_CLIENTS = 32,
    LOCAL_SERVER_ANSWER_BYTES_IN_A_TURN = 16 * 1024, /* for each client */
};

struct client {
    int fd;
    bool is_ending;    /* after an error, or the end of its input */
    bool has_accepted; /* in this turn */
    bool has_more;     /* `input` holds requests for a later turn */
    bool awaits_reload;
    int64_t active_ms;
    int64_t served_ms; /* when it came, or last got an answer */
    struct buffer input;
    struct buffer answers;
};

struct local_server_services {
    const struct config *config;
    struct spool *spool;
    const struct timekeeper *timekeeper;
    struct importer *importer;
    const struct query_sources *sources;
};

struct local_server {
    struct local_server_services services;
    gid_t group;
    int listener;
    int socket_file; /* what the path led to when the listener was made */
    int64_t accept_after_ms;
    int64_t admitted_ms;
    /* One client's messages, which have to go behind those that wait in the drop folder. */
    struct buffer diverted;
    size_t diverted_count;
    bool has_searched;  /* the spool, in this turn */
    size_t first_place; /* in the next turn, so that clients take turns at searching */
    size_t client_count;
    struct client clients[LOCAL_SERVER_MAX_CLIENTS];
};

/* Only the agent's user and `group` may connect. */
bool local_server_open(struct local_server *server, const struct local_server_services *services,
                       gid_t group, struct error *error);
void local_server_close(struct local_server *server);
/* Whether the socket's path still leads to this server. */
bool local_server_has_socket(const struct local_server *server);
/* Makes the socket again. Clients that are connected stay so. */
bool local_server_listen(struct local_server *server, struct error *error);

void local_server_watch(const struct local_server *server, struct poller *poller);
void local_server_step(struct local_server *server, const struct poller *poller);

/* A reload cannot happen within a step, so the owner asks after each. `failure` is NULL if the
 * reload has succeeded. */
bool local_server_wants_reload(const struct local_server *server);
void local_server_answer_reload(struct local_server *server, const struct error *failure);

#endif
