#include "config/times.h"

#include "base/units.h"
#include "platform/file.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define ZONE_FOLDER "/usr/share/zoneinfo/"
#define DIGITS "0123456789"

/* Reads a number up to 59, which has `least_digits` digits or 2. */
static bool take_part(const char **text, size_t least_digits, int32_t *value)
{
    const struct span digits = {*text, strspn(*text, DIGITS)};
    int64_t number;
    if (digits.size < least_digits || digits.size > 2)
        return false;
    if (!span_to_number(digits, &number) || number > 59)
        return false;
    *text += digits.size;
    *value = (int32_t)number;
    return true;
}

static bool take_mark(const char **text, const char *mark)
{
    if (!span_starts_with(span_of(*text), mark))
        return false;
    *text += strlen(mark);
    return true;
}

/* Reads H:MM or H:MM:SS. 24:00 is the same as 0:00. */
static bool take_time(const char **text, int32_t *second_of_day)
{
    int32_t hour;
    int32_t minute;
    int32_t second = 0;
    if (!take_part(text, 1, &hour) || !take_mark(text, ":") || !take_part(text, 2, &minute))
        return false;
    if (take_mark(text, ":") && !take_part(text, 2, &second))
        return false;
    int32_t total_s = hour * 3600 + minute * 60 + second;
    *second_of_day = total_s % DAY_S;
    return total_s <= DAY_S;
}

/* Moves past the dash of a range, and the blanks around it. */
static bool take_dash(const char **text)
{
    *text += strspn(*text, " \t");
    /* A word processor may have turned the hyphen into an en dash. systemd writes two dots. */
    if (!take_mark(text, "-") && !take_mark(text, "\u2013") && !take_mark(text, ".."))
        return false;
    *text += strspn(*text, " \t");
    return true;
}

static bool take_window(const char **text, int32_t *start, int32_t *end)
{
    if (!take_time(text, start) || !take_dash(text) || !take_time(text, end))
        return false;
    return *start != *end;
}

bool times_parse(struct config *config, const char *text, bool as_windows, struct day_times *times,
                 struct error *error)
{
    /* The shortest time, such as 6:00, takes four bytes. */
    size_t capacity = strlen(text) / 4 + 2;
    *times = (struct day_times){.seconds = config_allocate(config, capacity * sizeof(int32_t))};
    const char *rest = text;
    do {
        int32_t *start = &times->seconds[times->count];
        bool is_valid = as_windows ? take_window(&rest, start, start + 1) : take_time(&rest, start);
        if (!is_valid)
            return FAIL(error, ERROR_CONFIG, "'%.40s' is not a list of times of day like %s", text,
                        as_windows ? "02:00-02:30 14:00-14:10" : "06:00 18:30");
        times->count += as_windows ? 2 : 1;
        rest += strspn(rest, " \t,");
    } while (*rest);
    return true;
}

/* Reads a day's English name, or at least its first two letters. */
static bool take_day(const char **text, unsigned *day)
{
    static const char names[][10] = {"monday", "tuesday",  "wednesday", "thursday",
                                     "friday", "saturday", "sunday"};
    size_t size = 0;
    while (isalpha((unsigned char)(*text)[size]))
        size++;
    for (*day = 0; size >= 2 && *day < COUNT_OF(names); ++*day) {
        if (strncasecmp(*text, names[*day], size) == 0) {
            *text += size;
            return true;
        }
    }
    return false;
}

static bool take_days(const char **text, unsigned *days)
{
    unsigned day;
    if (!take_day(text, &day))
        return false;
    unsigned last = day;
    if (take_dash(text) && !take_day(text, &last))
        return false;
    for (; day != last; day = (day + 1) % 7)
        *days |= 1U << day;
    *days |= 1U << last;
    return true;
}

bool times_parse_days(const char *text, unsigned *days, struct error *error)
{
    const char *rest = text;
    *days = 0;
    do {
        if (!take_days(&rest, days))
            return FAIL(error, ERROR_CONFIG,
                        "'%.40s' is not a list of days like mon-fri or sat sun", text);
        rest += strspn(rest, " \t,");
    } while (*rest);
    return true;
}

/* Moves past `lead`, and then past at least `least` of `letters`. */
static bool take_run(const char **text, const char *lead, const char *letters, size_t least)
{
    if (!span_starts_with(span_of(*text), lead))
        return false;
    size_t size = strspn(*text + strlen(lead), letters);
    if (size < least)
        return false;
    *text += strlen(lead) + size;
    return true;
}

static bool take_zone_name(const char **text)
{
    if (take_run(text, "<", "+-" DIGITS, 3))
        return take_mark(text, ">");
    return take_run(text, "", "ABCDEFGHIJKLMNOPQRSTUVWXYZh", 3);
}

/* Whether the text is a POSIX rule of the form that zone files end with. Something like UTC+2 or
 * CET+1 is refused, because POSIX would reverse the sign that the user meant. */
static bool is_rule(const char *text)
{
    bool misleads =
        span_starts_with(span_of(text), "UTC") || span_starts_with(span_of(text), "GMT");
    if (misleads && text[3] != '0')
        return false;
    if (!take_zone_name(&text) || !take_run(&text, "", "-:" DIGITS, 1))
        return false;
    if (!take_zone_name(&text))
        return !*text;
    take_run(&text, "", "-:" DIGITS, 1);
    for (int change = 0; change < 2; change++) {
        if (!take_run(&text, ",M", DIGITS, 1) || !take_run(&text, ".", "12345", 1) ||
            !take_run(&text, ".", "0123456", 1))
            return false;
        take_run(&text, "/", "-:" DIGITS, 1);
    }
    return !*text;
}

static bool is_zone_file(const char *path)
{
    struct buffer data = {0};
    int file = file_open_regular(path);
    bool is_zone = file >= 0 && file_read_rest(file, 64 * 1024, &data) &&
                   span_starts_with(buffer_span(&data), "TZif");
    file_close(&file);
    buffer_free(&data);
    return is_zone;
}

bool times_parse_zone(struct config *config, const char *text, const char **zone,
                      struct error *error)
{
    if (strcasecmp(text, "UTC") == 0) {
        *zone = "UTC0";
        return true;
    }
    if (is_rule(text)) {
        *zone = text;
        return true;
    }

    /* The file is checked here, since the C library silently uses UTC if it cannot read it. */
    const char *path = config_printf(config, "%s%s", *text == '/' ? "" : ZONE_FOLDER, text);
    if (!is_zone_file(path))
        return FAIL(error, ERROR_CONFIG,
                    "'%.40s' is neither a zone in " ZONE_FOLDER
                    ", like Europe/Berlin, nor a rule like CET-1CEST,M3.5.0,M10.5.0/3",
                    text);
    *zone = config_printf(config, ":%s", path);
    return true;
}

bool times_zone_is_any_file(const char *zone)
{
    if (!zone || *zone != ':')
        return false;
    return !span_starts_with(span_of(zone), ":" ZONE_FOLDER) || strstr(zone, "..");
}
