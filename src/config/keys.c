#include "config/keys.h"

#include "base/text.h"
#include "base/units.h"
#include "config/times.h"
#include "config/words.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum kind {
    KIND_NAME,
    KIND_NAME_OR_NONE,
    KIND_PATH,
    KIND_FLAG,
    KIND_CHOICE,
    KIND_COUNT,
    KIND_DURATION,
    KIND_SIZE,
    KIND_CLOCK,
    KIND_URLS,
    KIND_PROXY,
    KIND_HOST,
    KIND_NAMES,
    KIND_BINDINGS,
    KIND_PROGRAM,
    KIND_TIMES,
    KIND_WINDOWS,
    KIND_ZONE,
};

enum range {
    ANY_DELAY,
    ANY_RESOLUTION,
    ANY_MAX_DELAY,
    ANY_EXPIRY,
    ANY_HEARTBEAT,
    ANY_TIMEOUT,
    ANY_PAUSE,
    ANY_PERIOD,
    ANY_INTERVAL,
    ANY_SPREAD,
    ANY_SPOOL,
    ANY_INBOX,
    ANY_MESSAGE,
    ANY_RATE,
    ANY_CONCURRENCY,
    ANY_RETRIES,
};

static const struct limits {
    int64_t least;
    int64_t most;
} ranges[] = {
    [ANY_DELAY] = {0, MESSAGE_MAX_DELAY_MS},
    [ANY_RESOLUTION] = {1, DAY_MS},
    [ANY_MAX_DELAY] = {SECOND_MS, MESSAGE_MAX_DELAY_MS},
    [ANY_EXPIRY] = {1, MESSAGE_MAX_DELAY_MS},
    [ANY_HEARTBEAT] = {SECOND_MS, 18 * HOUR_MS},
    [ANY_TIMEOUT] = {1, 365 * DAY_MS},
    [ANY_PAUSE] = {0, 365 * DAY_MS},
    [ANY_PERIOD] = {100, 365 * DAY_MS},
    [ANY_INTERVAL] = {10 * SECOND_MS, 365 * DAY_MS},
    [ANY_SPREAD] = {0, 7 * DAY_MS},
    [ANY_SPOOL] = {32 * KIB, 64 * GIB},
    [ANY_INBOX] = {64 * KIB, 64 * MIB},
    [ANY_MESSAGE] = {1, 128 * MIB},
    [ANY_RATE] = {1, 1000000},
    [ANY_CONCURRENCY] = {1, CONFIG_MAX_CONCURRENCY},
    [ANY_RETRIES] = {0, 1000},
};

struct key {
    const char *name;
    uint8_t section;
    uint8_t kind;
    uint16_t offset; /* in the section's owner */
    uint8_t range;
    bool is_left_out; /* of this build */
    const char *choices;
};

#define IN_CONFIG(field) .offset = offsetof(struct config, field)
#define IN_PUBLISH(field) IN_CONFIG(destinations[TARGET_TELEMETRY].field)
#define IN_COMMANDS(field) IN_CONFIG(destinations[TARGET_COMMANDS].field)
#define IN_HANDLER(field) .offset = offsetof(struct handler, field)
#define IN_SCHEDULE(field) .offset = offsetof(struct schedule, field)

static const char section_names[] = "agent broker publish spool commands command schedule";

static const struct key keys[] = {
    {"id", SECTION_AGENT, KIND_NAME, IN_CONFIG(id)},
    {"include", SECTION_AGENT, KIND_PATH, IN_CONFIG(include)},
    {"group", SECTION_AGENT, KIND_NAME, IN_CONFIG(group)},
    {"state_dir", SECTION_AGENT, KIND_PATH, IN_CONFIG(state_dir)},
    {"socket", SECTION_AGENT, KIND_PATH, IN_CONFIG(socket)},
    {"clock", SECTION_AGENT, KIND_CLOCK, IN_CONFIG(clock)},
    {"url", SECTION_BROKER, KIND_URLS, IN_CONFIG(broker.urls)},
    {"proxy", SECTION_BROKER, KIND_PROXY, IN_CONFIG(broker.proxy),
     .is_left_out = !TARRY_WITH_PROXY},
    {"server_name", SECTION_BROKER, KIND_HOST, IN_CONFIG(broker.server_name)},
    {"ca_file", SECTION_BROKER, KIND_PATH, IN_CONFIG(broker.ca_file)},
    {"cert_file", SECTION_BROKER, KIND_PATH, IN_CONFIG(broker.cert_file)},
    {"key_file", SECTION_BROKER, KIND_PATH, IN_CONFIG(broker.key_file)},
    {"password_file", SECTION_BROKER, KIND_PATH, IN_CONFIG(broker.password_file)},
    {"user_id", SECTION_BROKER, KIND_NAME, IN_CONFIG(broker.user_id)},
    {"heartbeat", SECTION_BROKER, KIND_DURATION, IN_CONFIG(broker.heartbeat_ms), ANY_HEARTBEAT},
    {"declare", SECTION_BROKER, KIND_FLAG, IN_CONFIG(broker.declare)},
    {"exchange", SECTION_PUBLISH, KIND_NAME, IN_PUBLISH(exchange)},
    {"exchange_type", SECTION_PUBLISH, KIND_CHOICE, IN_PUBLISH(type),
     .choices = "topic direct fanout"},
    {"scheme", SECTION_PUBLISH, KIND_CHOICE, IN_PUBLISH(scheme), .choices = "ladder queues plugin"},
    {"prefix", SECTION_PUBLISH, KIND_NAME, IN_PUBLISH(prefix)},
    {"key", SECTION_PUBLISH, KIND_NAME, IN_CONFIG(default_key)},
    {"park", SECTION_PUBLISH, KIND_FLAG, IN_PUBLISH(park)},
    {"resolution", SECTION_PUBLISH, KIND_DURATION, IN_PUBLISH(resolution_ms), ANY_RESOLUTION,
     .is_left_out = !TARRY_WITH_SMALL_LADDERS},
    {"max_delay", SECTION_PUBLISH, KIND_DURATION, IN_PUBLISH(max_delay_ms), ANY_MAX_DELAY,
     .is_left_out = !TARRY_WITH_SMALL_LADDERS},
    {"max_rate", SECTION_PUBLISH, KIND_COUNT, IN_CONFIG(max_rate), ANY_RATE},
    {"upload_interval", SECTION_PUBLISH, KIND_DURATION, IN_CONFIG(upload.interval_ms),
     ANY_INTERVAL},
    {"upload_window", SECTION_PUBLISH, KIND_WINDOWS, IN_CONFIG(upload.windows)},
    {"zone", SECTION_PUBLISH, KIND_ZONE, IN_CONFIG(upload.zone)},
    {"max_size", SECTION_SPOOL, KIND_SIZE, IN_CONFIG(spool.max_size_bytes), ANY_SPOOL},
    {"max_message", SECTION_SPOOL, KIND_SIZE, IN_CONFIG(spool.max_message_bytes), ANY_MESSAGE},
    {"when_full", SECTION_SPOOL, KIND_CHOICE, IN_CONFIG(spool.when_full),
     .choices = "reject drop-oldest"},
    {"exchange", SECTION_COMMANDS, KIND_NAME, IN_COMMANDS(exchange)},
    {"exchange_type", SECTION_COMMANDS, KIND_CHOICE, IN_COMMANDS(type),
     .choices = "topic direct fanout"},
    {"resolution", SECTION_COMMANDS, KIND_DURATION, IN_COMMANDS(resolution_ms), ANY_RESOLUTION,
     .is_left_out = !TARRY_WITH_SMALL_LADDERS},
    {"max_delay", SECTION_COMMANDS, KIND_DURATION, IN_COMMANDS(max_delay_ms), ANY_MAX_DELAY,
     .is_left_out = !TARRY_WITH_SMALL_LADDERS},
    {"queue", SECTION_COMMANDS, KIND_NAME, IN_CONFIG(commands.queue)},
    {"keys", SECTION_COMMANDS, KIND_BINDINGS, IN_CONFIG(commands.keys)},
    {"shared", SECTION_COMMANDS, KIND_FLAG, IN_CONFIG(commands.shared)},
    {"concurrency", SECTION_COMMANDS, KIND_COUNT, IN_CONFIG(commands.concurrency), ANY_CONCURRENCY},
    {"max_size", SECTION_COMMANDS, KIND_SIZE, IN_CONFIG(commands.inbox_bytes), ANY_INBOX},
    {"results", SECTION_COMMANDS, KIND_NAME_OR_NONE, IN_CONFIG(commands.results_key)},
    {"exec", SECTION_COMMAND, KIND_PROGRAM, IN_HANDLER(exec)},
    {"timeout", SECTION_COMMAND, KIND_DURATION, IN_HANDLER(timeout_ms), ANY_TIMEOUT},
    {"retries", SECTION_COMMAND, KIND_COUNT, IN_HANDLER(retries), ANY_RETRIES},
    {"retry_delay", SECTION_COMMAND, KIND_DURATION, IN_HANDLER(retry_delay_ms), ANY_PAUSE},
    {"allow", SECTION_COMMAND, KIND_NAMES, IN_HANDLER(allow)},
    {"group", SECTION_COMMAND, KIND_NAME, IN_HANDLER(group)},
    {"detach", SECTION_COMMAND, KIND_FLAG, IN_HANDLER(detach)},
    {"once", SECTION_COMMAND, KIND_FLAG, IN_HANDLER(once)},

    {"every", SECTION_SCHEDULE, KIND_DURATION, IN_SCHEDULE(every_ms), ANY_PERIOD},
    {"at", SECTION_SCHEDULE, KIND_TIMES, IN_SCHEDULE(at)},
    {"zone", SECTION_SCHEDULE, KIND_ZONE, IN_SCHEDULE(zone)},
    {"file", SECTION_SCHEDULE, KIND_PATH, IN_SCHEDULE(file)},
    {"exec", SECTION_SCHEDULE, KIND_PROGRAM, IN_SCHEDULE(exec)},
    {"status", SECTION_SCHEDULE, KIND_FLAG, IN_SCHEDULE(sends_status)},
    {"timeout", SECTION_SCHEDULE, KIND_DURATION, IN_SCHEDULE(timeout_ms), ANY_TIMEOUT},
    {"key", SECTION_SCHEDULE, KIND_NAME, IN_SCHEDULE(key)},
    {"content_type", SECTION_SCHEDULE, KIND_NAME, IN_SCHEDULE(content_type)},
    {"priority", SECTION_SCHEDULE, KIND_CHOICE, IN_SCHEDULE(priority),
     .choices = "normal high low"},
    {"delay", SECTION_SCHEDULE, KIND_DURATION, IN_SCHEDULE(delay_ms), ANY_DELAY},
    {"spread", SECTION_SCHEDULE, KIND_DURATION, IN_SCHEDULE(spread_ms), ANY_SPREAD},
    {"expire", SECTION_SCHEDULE, KIND_DURATION, IN_SCHEDULE(expire_ms), ANY_EXPIRY},
};

_Static_assert(COUNT_OF(keys) <= KEYS_MAX, "KEYS_MAX has to cover the table");

static struct span section_name(unsigned section)
{
    struct span rest = span_of(section_names);
    while (section--)
        span_cut(&rest, ' ');
    return span_cut(&rest, ' ');
}

bool keys_find_section(struct span word, enum section *section, struct error *error)
{
    unsigned nearest = 0;
    for (unsigned other = 1; other <= SECTION_SCHEDULE; other++)
        if (words_distance(word, section_name(other)) < words_distance(word, section_name(nearest)))
            nearest = other;
    *section = nearest;
    return words_distance(word, section_name(nearest)) == 0 ||
           FAIL(error, ERROR_CONFIG, "unknown section [%.*s]; the nearest is [%.*s]",
                SPAN_ARGS(word), SPAN_ARGS(section_name(nearest)));
}

bool keys_find(enum section section, const char *name, size_t *key, struct error *error)
{
    const struct key *elsewhere = NULL;
    size_t least_distance = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        size_t distance = words_distance(span_of(name), span_of(keys[i].name));
        if (keys[i].section != section) {
            if (distance == 0 && !elsewhere)
                elsewhere = &keys[i];
        } else if (distance < least_distance) {
            least_distance = distance;
            *key = i;
        }
    }
    if (least_distance == 0)
        return true;
    if (elsewhere && least_distance > 2)
        return FAIL(error, ERROR_CONFIG, "the key '%s' belongs in [%.*s], not in [%.*s]", name,
                    SPAN_ARGS(section_name(elsewhere->section)), SPAN_ARGS(section_name(section)));
    /* Here it may be a password that has slipped onto a line of its own. */
    if (section == SECTION_BROKER && least_distance > 3)
        return FAIL(error, ERROR_CONFIG, "unknown key in [broker]; the nearest is '%s'",
                    keys[*key].name);
    return FAIL(error, ERROR_CONFIG, "unknown key '%.40s' in [%.*s]; the nearest is '%s'", name,
                SPAN_ARGS(section_name(section)), keys[*key].name);
}

static bool check_name(const char *name, struct error *error)
{
    if (strlen(name) > MESSAGE_MAX_NAME_BYTES)
        return FAIL(error, ERROR_CONFIG, "it is longer than %d bytes", MESSAGE_MAX_NAME_BYTES);
    return text_is_plain(span_of(name)) ||
           FAIL(error, ERROR_CONFIG, "it is not UTF-8, or has a control character");
}

static char *resolve_path(const struct place *place, char *path)
{
    return *path == '/' ? path : config_printf(place->config, "%s/%s", place->folder, path);
}

static int find_choice(const char *choices, const char *value)
{
    struct span rest = span_of(choices);
    for (int index = 0; rest.size; index++)
        if (words_distance(span_of(value), span_cut(&rest, ' ')) == 0)
            return index;
    return -1;
}

static bool read_flag(const char *value, bool *flag, struct error *error)
{
    int index = find_choice("no yes false true off on 0 1", value);
    *flag = index % 2 == 1;
    return index >= 0 || FAIL(error, ERROR_CONFIG, "'%.40s' is neither yes nor no", value);
}

static bool read_number(const struct key *key, const char *value, int64_t *number,
                        struct error *error)
{
    const struct limits *limits = &ranges[key->range];
    if (key->kind == KIND_COUNT)
        return (span_to_number(span_of(value), number) && *number >= limits->least &&
                *number <= limits->most) ||
               FAIL(error, ERROR_CONFIG,
                    "'%.40s' is not a whole number from %" PRId64 " to %" PRId64, value,
                    limits->least, limits->most);

    bool duration = key->kind == KIND_DURATION;
    if (!(duration ? units_parse_duration : units_parse_size)(value, number, error))
        return false;
    struct quantity_text (*format)(int64_t) = duration ? units_format_duration : units_format_size;
    return (*number >= limits->least && *number <= limits->most) ||
           FAIL(error, ERROR_CONFIG, "'%.40s' is not from %s to %s (a bare number is %s)", value,
                format(limits->least).text, format(limits->most).text,
                duration ? "milliseconds" : "bytes");
}

static bool read_clock(const struct place *place, char *value, struct clock_setting *clock,
                       struct error *error)
{
    int index = find_choice("auto trusted", value);
    if (index >= 0) {
        clock->mode = (enum clock_mode)index;
        return true;
    }
    if (strncasecmp(value, "file:", 5) != 0 || !value[5])
        return FAIL(error, ERROR_CONFIG, "'%.40s' is not one of: auto trusted file:PATH", value);
    char *path = value + 5 + strspn(value + 5, " \t");
    *clock = (struct clock_setting){CLOCK_MODE_FILE, resolve_path(place, path)};
    return true;
}

static bool read_urls(struct config *config, char *value, struct url_list *urls,
                      struct error *error)
{
    char **words = words_split_plain(config, value);
    for (urls->count = 0; words[urls->count];)
        urls->count++;
    urls->items = config_allocate(config, urls->count * sizeof *urls->items);
    for (size_t i = 0; i < urls->count; i++)
        if (!url_parse(words[i], &urls->items[i], error))
            return urls->count > 1 && FAIL_WITHIN(error, "URL %zu of %zu", i + 1, urls->count);
    return true;
}

static bool read_program(const struct place *place, const char *value, char ***program,
                         struct error *error)
{
    char **words;
    if (!words_split_quoted(place->config, value, &words, error))
        return false;
    if (words[0] && strchr(words[0], '/'))
        words[0] = resolve_path(place, words[0]);
    *program = words[0] ? words : NULL;
    return true;
}

static bool read_names(struct config *config, char *value, char ***names, struct error *error)
{
    *names = words_split_plain(config, value);
    for (char **name = *names; *name; name++)
        if (!check_name(*name, error))
            return false;
    return true;
}

static bool read_value(const struct place *place, const struct key *key, const char *typed,
                       void *field, struct error *error)
{
    if (key->kind == KIND_PROGRAM)
        return read_program(place, typed, field, error);
    char *value;
    if (!words_unquote(place->config, typed, key->kind == KIND_BINDINGS, &value, error))
        return false;
    if (!value[strspn(value, " \t")] && key->kind != KIND_NAME_OR_NONE)
        return true;
    if (key->is_left_out)
        return FAIL(error, ERROR_CONFIG, "this build of tarry leaves that feature out");

    switch (key->kind) {
    case KIND_NAME:
    case KIND_NAME_OR_NONE:
        *(const char **)field = value;
        return check_name(value, error);
    case KIND_PATH:
        *(const char **)field = resolve_path(place, value);
        return true;
    case KIND_FLAG:
        return read_flag(value, field, error);
    case KIND_CHOICE:
        *(int *)field = find_choice(key->choices, value);
        return *(int *)field >= 0 ||
               FAIL(error, ERROR_CONFIG, "'%.40s' is not one of: %s", value, key->choices);
    case KIND_CLOCK:
        return read_clock(place, value, field, error);
    case KIND_URLS:
        return read_urls(place->config, value, field, error);
    case KIND_PROXY:
        return TARRY_WITH_PROXY && url_parse_proxy(value, field, error);
    case KIND_HOST:
        *(const char **)field = value;
        return url_check_host(value, error);
    case KIND_NAMES:
    case KIND_BINDINGS:
        return read_names(place->config, value, field, error);
    case KIND_TIMES:
    case KIND_WINDOWS:
        return times_parse(place->config, value, key->kind == KIND_WINDOWS, field, error);
    case KIND_ZONE:
        return times_parse_zone(place->config, value, field, error);
    default:
        return read_number(key, value, field, error);
    }
}

bool keys_set(const struct place *place, size_t key, const char *value, struct error *error)
{
    return read_value(place, &keys[key], value, (char *)place->owner + keys[key].offset, error) ||
           FAIL_WITHIN(error, "%s", keys[key].name);
}
