#include "net/resolver.h"

#include "platform/file.h"
#include "platform/random.h"

#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Takes the next address of one family off `*list`, if there is one. */
static void add_next(struct resolution *answer, const struct addrinfo **list, int family)
{
    while (*list && (*list)->ai_family != family)
        *list = (*list)->ai_next;
    if (!*list || answer->count == RESOLVER_MAX_ADDRESSES)
        return;
    memcpy(&answer->addresses[answer->count++], (*list)->ai_addr, (*list)->ai_addrlen);
    *list = (*list)->ai_next;
}

/* Alternates IPv6 and IPv4, since one of them is often broken and must not hold up the other. */
static void add_in_turns(struct resolution *answer, const struct addrinfo *found)
{
    const struct addrinfo *preferred = found;
    const struct addrinfo *other = found;
    while ((preferred || other) && answer->count < RESOLVER_MAX_ADDRESSES) {
        add_next(answer, &preferred, found->ai_family);
        add_next(answer, &other, found->ai_family == AF_INET ? AF_INET6 : AF_INET);
    }
}

static _Noreturn void look_up(const char *host, uint16_t port, int answer_fd)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    file_close_others(0, answer_fd);
    char seeded;
    random_fill_secret(&seeded, sizeof seeded);

    char service[8];
    snprintf(service, sizeof service, "%u", port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    struct resolution answer = {.failure = getaddrinfo(host, service, &hints, &found)};
    add_in_turns(&answer, found);
    send(answer_fd, &answer, sizeof answer, MSG_NOSIGNAL);
    _exit(0);
}

int resolver_start(const char *host, uint16_t port)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t process = fork();
    if (process == 0)
        look_up(host, port, ends[1]);
    file_close(&ends[1]);
    if (process < 0)
        file_close(&ends[0]);
    return ends[0];
}

bool resolver_finish(int fd, struct resolution *resolution)
{
    /* This is the result if the lookup process was killed before it answered. */
    *resolution = (struct resolution){.failure = EAI_FAIL};
    return recv(fd, resolution, sizeof *resolution, MSG_DONTWAIT) >= 0;
}
