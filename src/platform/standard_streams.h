/* Deals with a standard input, output or error that was closed when the program started. */
#ifndef TARRY_PLATFORM_STANDARD_STREAMS_H
#define TARRY_PLATFORM_STANDARD_STREAMS_H

#include <stdbool.h>

/* Keeps the numbers of closed streams from being given to other files, where the log could end up
 * in the spool. Reading a closed input, or writing a closed output, still fails with EBADF. What is
 * written to a closed standard error is thrown away. */
bool standard_streams_reserve(void);

bool standard_output_is_closed(void);
/* From now on, what is written to standard output is thrown away. */
void standard_output_discard(void);

#endif
