/* Quantities as people type them. Errors quote the text, and have the code ERROR_USAGE. */
#ifndef TARRY_BASE_UNITS_H
#define TARRY_BASE_UNITS_H

#include "base/error.h"

#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define DAY_S (24 * 3600)
#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* "250ms", "5 s", "1.5h", "1h30m", or bare milliseconds. A part of a millisecond rounds up. */
bool units_parse_duration(const char *text, int64_t *duration_ms, struct error *error);
/* "64K", "1.5 MiB", "1G", or bare bytes. */
bool units_parse_size(const char *text, int64_t *size_bytes, struct error *error);
/* RFC 3339, from 1970 on. */
bool units_parse_time(const char *text, int64_t *epoch_ms, struct error *error);

struct quantity_text {
    char text[24];
};

/* In the largest unit that divides it. */
struct quantity_text units_format_duration(int64_t duration_ms);
struct quantity_text units_format_size(int64_t size_bytes);
/* In its two largest units, cut to the second. */
struct quantity_text units_format_roughly(int64_t duration_ms);
/* RFC 3339 in UTC, cut to the second. */
struct quantity_text units_format_time(int64_t epoch_ms);

#endif
