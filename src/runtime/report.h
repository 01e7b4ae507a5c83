/* The log. Each event is one line on standard error, in which control bytes are escaped. A failure
 * that can repeat goes through runtime/trouble_log.h instead. */
#ifndef TARRY_RUNTIME_REPORT_H
#define TARRY_RUNTIME_REPORT_H

#include "base/error.h"

void report(const char *format, ...) PRINTF_LIKE(1);

#endif
