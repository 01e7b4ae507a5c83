#include "base/units.h"

#include "base/span.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

/* A table of units starts with the largest, and ends with the unit whose scale is 1. The first
 * spelling is the one that is printed. */
struct unit {
    int64_t scale;
    const char *spellings;
};

static const struct unit duration_units[] = {
    {.scale = DAY_MS, .spellings = "d day days"},
    {.scale = HOUR_MS, .spellings = "h hr hrs hour hours"},
    {.scale = MINUTE_MS, .spellings = "m min mins minute minutes"},
    {.scale = SECOND_MS, .spellings = "s sec secs second seconds"},
    {.scale = 1, .spellings = "ms msec millisecond milliseconds"},
};

static const struct unit size_units[] = {
    {.scale = GIB, .spellings = "G GB GiB"},
    {.scale = MIB, .spellings = "M MB MiB"},
    {.scale = KIB, .spellings = "K KB KiB"},
    {.scale = 1, .spellings = "B byte bytes"},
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
    for (size_t i = digits.size; i > 0; i--)
        scaled = (scaled + (digits.data[i - 1] - '0') * scale + 9) / 10;
    return scaled;
}

/* A sum that overflows becomes INT64_MAX, so that the caller refuses it and names its own limit. */
static int64_t add_scaled(int64_t total, struct span digits, int64_t scale, int64_t fraction)
{
    int64_t value = 0;
    if (digits.size && !span_to_number(digits, &value))
        return INT64_MAX;
    if (__builtin_mul_overflow(value, scale, &value) ||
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
        if (!unit || (previous && unit->scale >= previous->scale))
            return false;
        *total = add_scaled(*total, whole, unit->scale, scale_fraction(fraction, unit->scale));
        previous = unit;
        take(&text, isspace);
    } while (*text);
    return true;
}

bool units_parse_duration(const char *text, int64_t *duration_ms, struct error *error)
{
    if (!parse_quantity(text, duration_units, duration_ms))
        return FAIL(error, ERROR_USAGE,
                    "'%.40s' is not a duration such as 250ms, 5s, 1.5h, 1h30m or 2d", text);
    return true;
}

bool units_parse_size(const char *text, int64_t *size_bytes, struct error *error)
{
    if (!parse_quantity(text, size_units, size_bytes))
        return FAIL(error, ERROR_USAGE, "'%.40s' is not a size such as 64K, 16M or 1G", text);
    return true;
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
    int count = (int)(duration_ms / unit->scale);
    if (unit->scale == SECOND_MS) {
        snprintf(formatted.text, sizeof formatted.text, "%ds", count);
        return formatted;
    }
    const struct unit *smaller = unit + 1;
    snprintf(formatted.text, sizeof formatted.text, "%d%c%d%c", count, unit->spellings[0],
             (int)(duration_ms % unit->scale / smaller->scale), smaller->spellings[0]);
    return formatted;
}

/* Reads a number of exactly `width` digits, up to `largest`. Unless `followers` is NULL, one of its
 * characters must come next, and is skipped. */
static bool take_field(const char **text, size_t width, int largest, const char *followers,
                       int *value)
{
    struct span digits = take(text, isdigit);
    int64_t number;
    if (digits.size != width || !span_to_number(digits, &number) || number > largest)
        return false;
    *value = (int)number;
    if (!followers)
        return true;
    if (!**text || !strchr(followers, **text))
        return false;
    (*text)++;
    return true;
}

static bool take_date(const char **text, int64_t *epoch_ms)
{
    int year;
    int month;
    int day;
    if (!take_field(text, 4, 9999, "-", &year) || !take_field(text, 2, 12, "-", &month) ||
        !take_field(text, 2, 31, "Tt ", &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    time_t epoch_s = timegm(&date);
    /* timegm() turns an impossible date, such as 30 February, into one in another month. */
    if (epoch_s < 0 || date.tm_mon != month - 1)
        return false;
    *epoch_ms = epoch_s * SECOND_MS;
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
    *offset_ms = 0;
    if (strcasecmp(text, "Z") == 0)
        return true;

    char sign = *text++;
    if (sign != '+' && sign != '-')
        return false;
    int hours;
    int minutes;
    if (!take_field(&text, 2, 23, ":", &hours) || !take_field(&text, 2, 59, NULL, &minutes))
        return false;
    int64_t distance_ms = hours * HOUR_MS + minutes * MINUTE_MS;
    *offset_ms = sign == '-' ? -distance_ms : distance_ms;
    return *text == '\0';
}

bool units_parse_time(const char *text, int64_t *epoch_ms, struct error *error)
{
    const char *rest = text;
    int64_t date_ms;
    int64_t time_ms;
    int64_t offset_ms = 0;
    if (!take_date(&rest, &date_ms) || !take_time_of_day(&rest, &time_ms) ||
        (*rest && !parse_zone(rest, &offset_ms)))
        return FAIL(error, ERROR_USAGE,
                    "'%.40s' is not an RFC 3339 time such as 2030-06-01T06:00:00Z", text);
    if (!*rest)
        return FAIL(error, ERROR_USAGE,
                    "'%.40s' names no time zone: add Z, or an offset like +02:00", text);
    *epoch_ms = date_ms + time_ms - offset_ms;
    if (*epoch_ms <= 0)
        return FAIL(error, ERROR_USAGE, "'%.40s' is not after the start of 1970", text);
    return true;
}

struct quantity_text units_format_time(int64_t epoch_ms)
{
    struct tm time = {0};
    time_t epoch_s = (time_t)(epoch_ms / SECOND_MS);
    gmtime_r(&epoch_s, &time);
    struct quantity_text formatted;
    if (snprintf(formatted.text, sizeof formatted.text, "%d-%02d-%02dT%02d:%02d:%02dZ",
                 time.tm_year + 1900, time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min,
                 time.tm_sec) < 0)
        formatted.text[0] = '\0';
    return formatted;
}
