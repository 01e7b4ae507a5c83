#include "config/times.h"

#include "base/units.h"
#include "platform/file.h"

#include <string.h>
#include <strings.h>

#define ZONE_FOLDER "/usr/share/zoneinfo/"
#define DIGITS "0123456789"

static bool take_time(const char **text, int32_t *second)
{
    int parts = 0;
    for (int32_t unit_s = 3600; unit_s; unit_s /= 60) {
        const struct span digits = {*text, strspn(*text, DIGITS)};
        int64_t number;
        if (digits.size > 2 || (parts && digits.size < 2) || !span_to_number(digits, &number) ||
            number > 59)
            return false;
        *second += (int32_t)number * unit_s;
        *text += digits.size;
        if (++parts == 3 || **text != ':')
            break;
        ++*text;
    }
    bool is_valid = parts > 1 && *second <= DAY_S;
    *second %= DAY_S;
    return is_valid;
}

/* A word processor makes an en dash of it. */
static bool take_dash(const char **text)
{
    *text += strspn(*text, " \t");
    size_t size = span_starts_with(span_of(*text), "\u2013") ? 3 : **text == '-';
    *text += size + strspn(*text + size, " \t");
    return size;
}

bool times_parse(struct config *config, const char *text, bool as_windows, struct day_times *times,
                 struct error *error)
{
    *times =
        (struct day_times){config_allocate(config, (strlen(text) / 4 + 2) * sizeof(int32_t)), 0};
    const char *rest = text;
    do {
        int32_t *start = &times->seconds[times->count];
        if (!take_time(&rest, start) ||
            (as_windows &&
             !(take_dash(&rest) && take_time(&rest, start + 1) && start[0] != start[1])))
            return FAIL(error, ERROR_CONFIG, "'%.40s' is not a list of times of day like %s", text,
                        as_windows ? "02:00-02:30 14:00-14:10" : "06:00 18:30");
        times->count += as_windows ? 2 : 1;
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
    *text += size < least ? 0 : strlen(lead) + size;
    return size >= least;
}

static bool take_zone_name(const char **text)
{
    return take_run(text, "<", "+-" DIGITS, 3)
               ? take_run(text, ">", "", 0)
               : take_run(text, "", "ABCDEFGHIJKLMNOPQRSTUVWXYZh", 3);
}

/* A rule as the zone files end with. In one typed like UTC+2 or CET+1, POSIX would reverse the
 * sign. */
static bool is_rule(const char *text)
{
    bool misleads =
        span_starts_with(span_of(text), "UTC") || span_starts_with(span_of(text), "GMT");
    if ((misleads && text[3] != '0') || !take_zone_name(&text) ||
        !take_run(&text, "", "-:" DIGITS, 1))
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

bool times_parse_zone(struct config *config, const char *text, const char **zone,
                      struct error *error)
{
    *zone = strcasecmp(text, "UTC") == 0 ? "UTC0" : text;
    if (*zone != text || is_rule(text))
        return true;

    /* The C library would take what it cannot read for UTC. */
    *zone = config_printf(config, ":%s%s", *text == '/' ? "" : ZONE_FOLDER, text);
    struct buffer data = {0};
    bool is_known =
        file_read(*zone + 1, 64 * 1024, &data) && span_starts_with(buffer_span(&data), "TZif");
    buffer_free(&data);
    return is_known || FAIL(error, ERROR_CONFIG,
                            "'%.40s' is neither a zone in " ZONE_FOLDER
                            ", like Europe/Berlin, nor a rule like CET-1CEST,M3.5.0,M10.5.0/3",
                            text);
}
