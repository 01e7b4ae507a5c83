/* Signals as events of the loop, so that no handler interrupts anything. */
#ifndef TARRY_PLATFORM_SIGNALS_H
#define TARRY_PLATFORM_SIGNALS_H

#include <stdbool.h>

/* Returns a descriptor that is readable on SIGTERM, SIGINT, SIGHUP and SIGCHLD, or -1. */
int signals_open(void);
/* The next signal that has come, or 0. */
int signals_next(int fd);
/* Whether SIGTERM and SIGINT end the program at once, and do not wait to be read. */
void signals_end_program(bool at_once);

#endif
