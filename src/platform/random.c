#include "platform/random.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

void random_fill(void *bytes, size_t size)
{
    if (getrandom(bytes, size, GRND_NONBLOCK) == (ssize_t)size)
        return;

    int unseeded = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (read(unseeded, bytes, size) != (ssize_t)size)
        memset(bytes, 0, size);
    close(unseeded);
    /* An unseeded pool can repeat from boot to boot. The nanosecond of this call rarely does. */
    struct timespec time = {0};
    clock_gettime(CLOCK_BOOTTIME, &time);
    uint64_t moment = (uint64_t)time.tv_sec << 32 | (uint64_t)time.tv_nsec;
    for (size_t i = 0; i < size && i < sizeof moment; i++)
        ((uint8_t *)bytes)[i] ^= (uint8_t)(moment >> 8 * i);
}

bool random_fill_secret(void *bytes, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t count = getrandom((char *)bytes + filled, size - filled, 0);
        if (count < 0)
            return false;
        filled += (size_t)count;
    }
    return true;
}
