#include "platform/resolver.h"

#include "platform/file.h"
#include "platform/random.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

struct lookup {
    int answer_fd;
    char port[8];
    char host[256];
};

static void *look_up(void *argument)
{
    struct lookup *lookup = argument;
    char seeded;
    random_fill_secret(&seeded, sizeof seeded);

    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    struct resolution answer = {.failure = getaddrinfo(lookup->host, lookup->port, &hints, &found)};
    for (struct addrinfo *at = found; at && answer.count < RESOLVER_MAX_ADDRESSES; at = at->ai_next)
        memcpy(&answer.addresses[answer.count++], at->ai_addr, at->ai_addrlen);
    if (found)
        freeaddrinfo(found);

    send(lookup->answer_fd, &answer, sizeof answer, MSG_NOSIGNAL);
    file_close(&lookup->answer_fd);
    free(lookup);
    return NULL;
}

int resolver_start(const char *host, uint16_t port)
{
    int ends[2];
    struct lookup *lookup = malloc(sizeof *lookup);
    if (!lookup || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        free(lookup);
        return -1;
    }
    lookup->answer_fd = ends[1];
    snprintf(lookup->port, sizeof lookup->port, "%u", port);
    snprintf(lookup->host, sizeof lookup->host, "%s", host);

    pthread_t thread;
pthread_attr_t settings;
pthread_attr_init(&settings);
pthread_attr_setdetachstate(&settings, PTHREAD_CREATE_DETACHED);
errno = pthread_create(&thread, &settings, look_up, lookup);
if (errno) {
file_close(&ends[0]);
        file_close(&ends[1]);
        free(lookup);
    }
    return ends[0];
}

bool resolver_finish(int fd, struct resolution *resolution)
{
    return recv(fd, resolution, sizeof *resolution, MSG_DONTWAIT) == sizeof *resolution;
}
