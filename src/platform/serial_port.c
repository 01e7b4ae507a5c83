#include "platform/serial_port.h"

#include "base/span.h"

#include <termios.h>

static const struct {
    int32_t baud;
    speed_t speed;
} speeds[] = {
    {300, B300},         {600, B600},         {1200, B1200},       {1800, B1800},
    {2400, B2400},       {4800, B4800},       {9600, B9600},       {19200, B19200},
    {38400, B38400},     {57600, B57600},     {115200, B115200},   {230400, B230400},
    {460800, B460800},   {500000, B500000},   {576000, B576000},   {921600, B921600},
    {1000000, B1000000}, {1500000, B1500000}, {2000000, B2000000}, {3000000, B3000000},
    {4000000, B4000000},
};

static speed_t speed_of(int64_t baud)
{
    for (size_t i = 0; i < COUNT_OF(speeds); i++)
        if (speeds[i].baud == baud)
            return speeds[i].speed;
    return B0;
}

bool serial_port_has_baud(int64_t baud)
{
    return speed_of(baud) != B0;
}

bool serial_port_prepare(int fd, int64_t baud)
{
    struct termios settings;
    if (tcgetattr(fd, &settings) != 0)
        return false;
    settings.c_iflag = (settings.c_iflag & (INPCK | IGNPAR | ISTRIP)) | IGNBRK;
    settings.c_lflag = 0;
    /* A sensor has no modem lines to wait for. */
    settings.c_cflag |= CLOCAL | CREAD;
    settings.c_cc[VMIN] = 1;
    settings.c_cc[VTIME] = 0;
    if (baud && cfsetspeed(&settings, speed_of(baud)) != 0)
        return false;
    if (tcsetattr(fd, TCSANOW, &settings) != 0)
        return false;
    return tcflush(fd, TCIFLUSH) == 0;
}
