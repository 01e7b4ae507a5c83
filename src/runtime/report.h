/* The log: one line on standard error for each event, with control bytes escaped. */
#ifndef TARRY_RUNTIME_REPORT_H
#define TARRY_RUNTIME_REPORT_H

#include "base/error.h"

void report(const char *format, ...) PRINTF_LIKE(1);

/* Stores `error` in `last`, and logs it unless it was there already, so that an outage takes one
 * line however long it lasts. */
void report_change(struct error *last, const struct error *error);

#endif
