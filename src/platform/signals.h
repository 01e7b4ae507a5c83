/* Delivers signals through a descriptor. The event loop reads them like any other input, so no
 * signal handler ever interrupts it. */
#ifndef TARRY_PLATFORM_SIGNALS_H
#define TARRY_PLATFORM_SIGNALS_H

#include <stdbool.h>

/* Returns a descriptor that is readable on SIGTERM, SIGINT, SIGHUP and SIGCHLD, or -1. */
int signals_open(void);
/* Returns the next signal that has arrived, or 0. */
int signals_next(int fd);
/* Chooses whether SIGTERM and SIGINT end the program at once, or wait for signals_next(). */
void signals_end_program(bool at_once);

#endif
