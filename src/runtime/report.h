/* The log. Each event is one line on standard error, in which control bytes are escaped. A failure
 * that can repeat goes through runtime/trouble_log.h instead. */
#ifndef TARRY_RUNTIME_REPORT_H
#define TARRY_RUNTIME_REPORT_H

#include "base/error.h"
#include "platform/poller.h"

/* It waits until standard error has taken the line, unless report_stop_waiting() was called. It
 * keeps errno. */
void report(const char *format, ...) PRINTF_LIKE(1);

/* For the agent, which must not depend on the log's reader. From now on, a few lines are kept while
 * standard error takes none, and further ones are dropped. A line later says how many. */
void report_stop_waiting(void);
/* These two let the loop write the kept lines as soon as standard error takes them. */
void report_watch(struct poller *poller);
void report_step(void);
/* Gives the kept lines a last moment to leave, before the program ends. */
void report_finish(void);

/* Returns how many lines have been dropped since the program started. */
uint64_t report_dropped_count(void);

#endif
