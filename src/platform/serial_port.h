/* Sets a serial port up for listening. */
#ifndef TARRY_PLATFORM_SERIAL_PORT_H
#define TARRY_PLATFORM_SERIAL_PORT_H

#include <stdbool.h>
#include <stdint.h>

bool serial_port_has_baud(int64_t baud);
/* Makes the port pass each byte on unchanged and send nothing back, and discards what it has
 * received so far. Its data bits and its parity stay as they are, and so does its speed if `baud`
 * is 0. A call that fails sets errno. */
bool serial_port_prepare(int fd, int64_t baud);

#endif
