/* Reads and prints durations, sizes and times as people type them. An error quotes the text, and
 * has the kind ERROR_USAGE. */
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

/* Reads "250ms", "5 s", "1.5h", "1h30m", or a bare number of milliseconds. A fraction of a
 * millisecond is rounded up. */
bool units_parse_duration(const char *text, int64_t *duration_ms, struct error *error);
/* Reads "64K", "1.5 MiB", "1G", or a bare number of bytes. */
bool units_parse_size(const char *text, int64_t *size_bytes, struct error *error);
/* Reads an RFC 3339 time, in the years 1970 to 9999. */
bool units_parse_time(const char *text, int64_t *epoch_ms, struct error *error);

struct quantity_text {
    char text[24];
};

/* These print a value in the largest unit that divides it, such as "90m". */
struct quantity_text units_format_duration(int64_t duration_ms);
struct quantity_text units_format_size(int64_t size_bytes);
/* Prints a duration in its two largest units, such as "1h30m". It leaves out milliseconds. */
struct quantity_text units_format_roughly(int64_t duration_ms);
/* Prints an RFC 3339 time in UTC. It leaves out milliseconds. */
struct quantity_text units_format_time(int64_t epoch_ms);

#endif
