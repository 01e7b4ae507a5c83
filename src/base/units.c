#include "base/units.h"

#include "base/span.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

/* Largest first, and ending with the unit of 1. The first spelling is the one that is printed. */
struct unit {
    int64_t scale;
    const char *spellings;
};

static const struct unit duration_units[] = {
    {DAY_MS, "d day days"},
    {HOUR_MS, "h hr hrs hour hours"},
    {MINUTE_MS, "m min mins minute minutes"},
    {SECOND_MS, "s sec secs second seconds"},
    {1, "ms msec millisecond milliseconds"},
};

static const struct unit size_units[] = {
    {GIB, "G GB GiB"},
    {MIB, "M MB MiB"},
    {KIB, "K KB KiB"},
    {1, "B byte bytes"},
};

static struct span take(const char **text, int (*belongs)(int))
{
    struct span taken = {*text, 0};
    while (belongs((unsigned char)taken.data[taken.size]))
        taken.size++;
    *text += taken.size;
    return taken;
}

static const struct unit *find_unit(const struct unit *unit, struct span word)
{
    for (;; unit++) {
        for (struct span rest = span_of(unit->spellings); rest.size;) {
            struct span spelling = span_cut(&rest, ' ');
            if (spelling.size == word.size && strncasecmp(spelling.data, word.data, word.size) == 0)
                return unit;
        }
        if (unit->scale == 1)
            return NULL;
    }
}

/* Rounds up. Working from the last digit keeps that exact for any number of digits. */
static int64_t scale_fraction(struct span digits, int64_t scale)
{
    int64_t scaled = 0;
    while (digits.size--)
        scaled = (scaled + (digits.data[digits.size] - '0') * scale + 9) / 10;
    return scaled;
}

/* What does not fit becomes INT64_MAX, for the caller's own limit to refuse by name. */
static int64_t add_scaled(int64_t total, struct span digits, int64_t scale, int64_t fraction)
{
    int64_t value = 0;
    if ((digits.size && !span_to_number(digits, &value)) ||
        __builtin_mul_overflow(value, scale, &value) ||
        __builtin_add_overflow(value, fraction, &value) ||
        __builtin_add_overflow(value, total, &value))
        return INT64_MAX;
    return value;
}

static bool parse_quantity(const char *text, const struct unit *units, int64_t *total)
{
    const struct unit *previous = NULL;
    *total = 0;
    take(&text, isspace);
    do {
        struct span whole = take(&text, isdigit);
        struct span fraction = {0};
        if (*text == '.') {
            text++;
            fraction = take(&text, isdigit);
            if (!fraction.size)
                return false;
        }
        if (!whole.size && !fraction.size)
            return false;
        take(&text, isspace);
        if (!*text && !previous && !fraction.size) {
            *total = add_scaled(0, whole, 1, 0);
            return true;
        }
        const struct unit *unit = find_unit(units, take(&text, isalpha));
        if (!unit || (previous && unit <= previous))
            return false;
        *total = add_scaled(*total, whole, unit->scale, scale_fraction(fraction, unit->scale));
        previous = unit;
        take(&text, isspace);
    } while (*text);
    return true;
}

bool units_parse_duration(const char *text, int64_t *duration_ms, struct error *error)
{
    return parse_quantity(text, duration_units, duration_ms) ||
           FAIL(error, ERROR_USAGE,
                "'%.40s' is not a duration such as 250ms, 5s, 1.5h, 1h30m or 2d", text);
}

bool units_parse_size(const char *text, int64_t *size_bytes, struct error *error)
{
    return parse_quantity(text, size_units, size_bytes) ||
           FAIL(error, ERROR_USAGE, "'%.40s' is not a size such as 64K, 16M or 1G", text);
}

static struct quantity_text format_quantity(int64_t value, const struct unit *unit)
{
    while (unit->scale > 1 && (value == 0 || value % unit->scale != 0))
        unit++;
    struct quantity_text formatted;
    snprintf(formatted.text, sizeof formatted.text, "%" PRId64 "%.*s", value / unit->scale,
             (int)strcspn(unit->spellings, " "), unit->spellings);
    return formatted;
}

struct quantity_text units_format_duration(int64_t duration_ms)
{
    return format_quantity(duration_ms, duration_units);
}

struct quantity_text units_format_size(int64_t size_bytes)
{
    return format_quantity(size_bytes, size_units);
}

struct quantity_text units_format_roughly(int64_t duration_ms)
{
    const struct unit *unit = duration_units;
    while (unit->scale > SECOND_MS && duration_ms < unit->scale)
        unit++;
    struct quantity_text formatted;
    snprintf(formatted.text, sizeof formatted.text, unit->scale > SECOND_MS ? "%d%c%d%c" : "%d%c",
             (int)(duration_ms / unit->scale), unit->spellings[0],
             (int)(duration_ms % unit->scale / unit[1].scale), unit[1].spellings[0]);
    return formatted;
}

/* Reads `width` digits that make at most `largest`, and then one of `followers`, if any. */
static bool take_field(const char **text, size_t width, int largest, const char *followers,
                       int *value)
{
    struct span digits = take(text, isdigit);
    int64_t number;
    if (digits.size != width || !span_to_number(digits, &number) || number > largest)
        return false;
    *value = (int)number;
    return !followers || (**text && strchr(followers, *(*text)++));
}

static int days_in_month(int year, int month)
{
    static const char days[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month] + (month == 2 && leap);
}

static bool take_date(const char **text, int64_t *epoch_ms)
{
    int year;
    int month;
    int day;
    if (!take_field(text, 4, 9999, "-", &year) || !take_field(text, 2, 12, "-", &month) ||
        !take_field(text, 2, days_in_month(year, month), "Tt ", &day) || year < 1970 || !day)
        return false;
    int days = day - 1;
    for (int past = 1970 * 12; past < year * 12 + month - 1; past++)
        days += days_in_month(past / 12, past % 12 + 1);
    *epoch_ms = days * DAY_MS;
    return true;
}

static bool take_time_of_day(const char **text, int64_t *since_midnight_ms)
{
    int hour;
    int minute;
    int second;
    if (!take_field(text, 2, 23, ":", &hour) || !take_field(text, 2, 59, ":", &minute) ||
        !take_field(text, 2, 60, NULL, &second))
        return false;
    *since_midnight_ms = hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS;
    if (**text != '.')
        return true;
    (*text)++;
    struct span fraction = take(text, isdigit);
    *since_midnight_ms += scale_fraction(fraction, SECOND_MS);
    return fraction.size > 0;
}

static bool parse_zone(const char *text, int64_t *offset_ms)
{
    int hours = 0;
    int minutes = 0;
    char sign = *text++;
    bool valid = sign == 'Z' || sign == 'z' ||
                 ((sign == '+' || sign == '-') && take_field(&text, 2, 23, ":", &hours) &&
                  take_field(&text, 2, 59, NULL, &minutes));
    *offset_ms = (sign == '-' ? -1 : 1) * (hours * HOUR_MS + minutes * MINUTE_MS);
    return valid && !*text;
}

bool units_parse_time(const char *text, int64_t *epoch_ms, struct error *error)
{
    const char *rest = text;
    int64_t date_ms;
    int64_t time_ms;
    int64_t offset_ms;
    if (!take_date(&rest, &date_ms) || !take_time_of_day(&rest, &time_ms) ||
        (*rest && !parse_zone(rest, &offset_ms)))
        return FAIL(error, ERROR_USAGE,
                    "'%.40s' is not an RFC 3339 time such as 2030-06-01T06:00:00Z", text);
    if (!*rest)
        return FAIL(error, ERROR_USAGE,
                    "'%.40s' names no time zone: add Z, or an offset like +02:00", text);
    *epoch_ms = date_ms + time_ms - offset_ms;
    return *epoch_ms > 0 ||
           FAIL(error, ERROR_USAGE, "'%.40s' is not after the start of 1970", text);
}

struct quantity_text units_format_time(int64_t epoch_ms)
{
    struct tm time = {0};
    gmtime_r(&(time_t){(time_t)(epoch_ms / SECOND_MS)}, &time);
    struct quantity_text formatted;
    if (snprintf(formatted.text, sizeof formatted.text, "%d-%02d-%02dT%02d:%02d:%02dZ",
                 time.tm_year + 1900, time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min,
                 time.tm_sec) < 0)
        formatted.text[0] = '\0';
    return formatted;
}
