#include "platform/standard_streams.h"

#include "platform/file.h"

#include <fcntl.h>
#include <unistd.h>

bool standard_streams_reserve(void)
{
    /* Input and output are opened in the direction in which they are never used. */
    static const int modes[] = {
        [STDIN_FILENO] = O_WRONLY, [STDOUT_FILENO] = O_RDONLY, [STDERR_FILENO] = O_WRONLY};
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", modes[fd]) < 0) /* NOLINT(*-cloexec-open) */
            return false;
    return true;
}

bool standard_output_is_closed(void)
{
    return (fcntl(STDOUT_FILENO, F_GETFL) & (O_WRONLY | O_RDWR)) == 0;
}

void standard_output_discard(void)
{
    int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (sink >= 0)
        dup2(sink, STDOUT_FILENO);
    file_close(&sink);
}
