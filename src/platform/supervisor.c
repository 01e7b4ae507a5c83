#include "platform/supervisor.h"

#include "platform/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

static void notify(const char *state)
{
    struct span path = span_of(getenv("NOTIFY_SOCKET"));
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path.size || path.size > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path.data, path.size);
    if (path.data[0] == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + path.size));
    file_close(&fd);
}

bool supervisor_is_present(void)
{
    return span_of(getenv("NOTIFY_SOCKET")).size > 0;
}

struct supervisor supervisor_announce(void)
{
    int64_t limit_us = 0;
    span_to_number(span_of(getenv("WATCHDOG_USEC")), &limit_us);
    notify("READY=1");
    return (struct supervisor){.interval_ms = limit_us / 2000};
}

int64_t supervisor_ping_watchdog(struct supervisor *supervisor, int64_t now_ms)
{
    if (!supervisor->interval_ms)
        return INT64_MAX;
    /* Ping early if the loop is awake anyway, for example for a heartbeat. It saves a wake-up. */
    if (now_ms >= supervisor->due_ms - supervisor->interval_ms / 2) {
        notify("WATCHDOG=1");
        supervisor->due_ms = now_ms + supervisor->interval_ms;
    }
    return supervisor->due_ms;
}
