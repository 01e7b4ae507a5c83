#include "platform/local_socket.h"

#include "platform/file.h"
#include "platform/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return address;
}

static void remove_if_stale(const char *path)
{
    struct stat status;
    int fd = local_socket_connect(path);
    if (fd < 0 && errno == ECONNREFUSED && lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        local_socket_remove(path);
    file_close(&fd);
}

static bool start_listening(int fd, const char *path, gid_t group)
{
    struct sockaddr_un address = address_of(path);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return false;
    /* Nobody can connect before listen(), so the permissions are in place in time. */
    if (chown(path, (uid_t)-1, group) != 0)
        return false;
    if (chmod(path, group == FOLDER_NO_GROUP ? 0600 : 0660) != 0)
        return false;
    return listen(fd, SOMAXCONN) == 0;
}

int local_socket_listen(const char *path, gid_t group)
{
    if (!folder_make_parents(path))
        return -1;
    remove_if_stale(path);

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (!start_listening(fd, path, group))
        file_close(&fd);
    return fd;
}

int local_socket_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool local_socket_peer_may_signal(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

void local_socket_remove(const char *path)
{
    unlink(path);
}

int local_socket_connect(const char *path)
{
    const struct timeval timeout = {.tv_sec = 2};
    struct sockaddr_un address = address_of(path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
        file_close(&fd);
    return fd;
}

ssize_t local_socket_send(int fd, struct span bytes)
{
    return send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
}
