/* To add a key:
 * 1. Add a field for it in config/config.h. config/values.h gives the type for each kind of value.
 * 2. Add a line to the table below, with the key's limits or choices.
 * 3. Unless its default is zero, set that in config_set_defaults() in config/config.c. The defaults
 *    of [command NAME] are in config/reader.c, and those of [schedule NAME] in config/schedules.c.
 * 4. If it names a program or a path, or bears on who may command the device, give it a guard.
 * 5. Describe it in docs/configuration.md. */
#include "config/keys.h"

#include "base/units.h"
#include "config/times.h"
#include "config/values.h"
#include "config/words.h"

#include <stddef.h>
#include <string.h>
#include <strings.h>

struct key {
    const char *name;
    uint16_t offset; /* of the key's field, in the structure that holds its section */
    uint8_t size;    /* of that field */
    uint8_t section : 4;
    uint8_t guard : 4;
    struct value_rule rule;
};

static const char *const section_names[SECTION_COUNT] = {
    [SECTION_AGENT] = "agent",       [SECTION_BROKER] = "broker",     [SECTION_PUBLISH] = "publish",
    [SECTION_SPOOL] = "spool",       [SECTION_COMMANDS] = "commands", [SECTION_COMMAND] = "command",
    [SECTION_SCHEDULE] = "schedule", [SECTION_OFFICE] = "office",
};

static const struct choice exchange_types[] = {
    {.name = "topic", .value = EXCHANGE_TOPIC},
    {.name = "direct", .value = EXCHANGE_DIRECT},
    {.name = "fanout", .value = EXCHANGE_FANOUT},
    {.name = NULL},
};

static const struct choice schemes[] = {
    {.name = "ladder", .value = SCHEME_LADDER},
    {.name = "queues", .value = SCHEME_QUEUES, .is_left_out = !TARRY_WITH_MORE_SCHEMES},
    {.name = "plugin", .value = SCHEME_PLUGIN, .is_left_out = !TARRY_WITH_MORE_SCHEMES},
    {.name = NULL},
};

static const struct choice when_full_actions[] = {
    {.name = "reject", .value = WHEN_FULL_REJECT},
    {.name = "drop-oldest", .value = WHEN_FULL_DROP_OLDEST},
    {.name = NULL},
};

static const struct choice compressions[] = {
    {.name = "none", .value = COMPRESSION_NONE},
    {.name = "gzip", .value = COMPRESSION_GZIP, .is_left_out = !TARRY_WITH_GZIP},
    {.name = NULL},
};

#if TARRY_WITH_SCHEDULES
static const struct choice priorities[] = {
    {.name = "normal", .value = PRIORITY_NORMAL},
    {.name = "high", .value = PRIORITY_HIGH},
    {.name = "low", .value = PRIORITY_LOW},
    {.name = NULL},
};

static const struct choice formats[] = {
    {.name = "raw", .value = LINE_RAW},
    {.name = "json", .value = LINE_JSON},
    {.name = "csv", .value = LINE_CSV},
    {.name = "influx", .value = LINE_INFLUX},
    {.name = NULL},
};
#endif

/* Each line of the table starts with its section's macro, such as AGENT(name, kind, field). */
#define KEY(in_section, owner, key_name, value_kind, field)                                        \
    .section = (in_section), .name = (key_name), .offset = offsetof(owner, field),                 \
    .size = sizeof(__typeof__(((owner *)0)->field)), .rule.kind = (value_kind)
#define AGENT(...) KEY(SECTION_AGENT, struct config, __VA_ARGS__)
#define BROKER(...) KEY(SECTION_BROKER, struct config, __VA_ARGS__)
#define PUBLISH(...) KEY(SECTION_PUBLISH, struct config, __VA_ARGS__)
#define SPOOL(...) KEY(SECTION_SPOOL, struct config, __VA_ARGS__)
#define COMMANDS(...) KEY(SECTION_COMMANDS, struct config, __VA_ARGS__)
#define OFFICE(...) KEY(SECTION_OFFICE, struct config, __VA_ARGS__)
#define COMMAND(...) KEY(SECTION_COMMAND, struct handler, __VA_ARGS__)
#define SCHEDULE(...) KEY(SECTION_SCHEDULE, struct schedule, __VA_ARGS__)

/* These may follow it. Every number, duration and size needs a RANGE, which includes both ends. */
#define RANGE(lowest, highest) .rule.least = (lowest), .rule.most = (highest)
#define ONE_OF(list) .rule.choices = (list)
#define NEEDS(feature) .rule.is_left_out = !(feature)
#define GUARDED .guard = GUARD_PROGRAMS
#define LOCAL_ONLY .guard = GUARD_LOCAL

static const struct key keys[] = {
    {AGENT("id", VALUE_NAME, id), LOCAL_ONLY},
    {AGENT("include", VALUE_PATH, include), LOCAL_ONLY},
    {AGENT("group", VALUE_NAME, group), LOCAL_ONLY},
    {AGENT("state_dir", VALUE_PATH, state_dir), LOCAL_ONLY},
    {AGENT("socket", VALUE_PATH, socket), LOCAL_ONLY},
    {AGENT("clock", VALUE_CLOCK, clock), GUARDED},
    {AGENT("managed_by", VALUE_NAMES, management.users), NEEDS(TARRY_WITH_PUSH), GUARDED},
    {AGENT("managed_programs", VALUE_FLAG, management.covers_programs), NEEDS(TARRY_WITH_PUSH),
     LOCAL_ONLY},
    {AGENT("trial", VALUE_DURATION, management.trial_ms), RANGE(SECOND_MS, DAY_MS),
     NEEDS(TARRY_WITH_PUSH)},

    {BROKER("url", VALUE_URLS, broker.urls)},
    {BROKER("proxy", VALUE_PROXY, broker.proxy), NEEDS(TARRY_WITH_PROXY)},
    {BROKER("server_name", VALUE_HOST, broker.server_name)},
    {BROKER("ca_file", VALUE_PATH, broker.ca_file), GUARDED},
    {BROKER("cert_file", VALUE_PATH, broker.cert_file), GUARDED},
    {BROKER("key_file", VALUE_PATH, broker.key_file), GUARDED},
    {BROKER("password_file", VALUE_PATH, broker.password_file), GUARDED},
    {BROKER("user_id", VALUE_NAME, broker.user_id)},
    {BROKER("heartbeat", VALUE_DURATION, broker.heartbeat_ms), RANGE(SECOND_MS, 18 * HOUR_MS)},
    {BROKER("declare", VALUE_FLAG, broker.declare)},

    {PUBLISH("exchange", VALUE_NAME, destinations[TARGET_TELEMETRY].exchange)},
    {PUBLISH("exchange_type", VALUE_CHOICE, destinations[TARGET_TELEMETRY].type),
     ONE_OF(exchange_types)},
    {PUBLISH("scheme", VALUE_CHOICE, destinations[TARGET_TELEMETRY].scheme), ONE_OF(schemes)},
    {PUBLISH("prefix", VALUE_NAME, destinations[TARGET_TELEMETRY].prefix)},
    {PUBLISH("key", VALUE_NAME, default_key)},
    {PUBLISH("park", VALUE_FLAG, destinations[TARGET_TELEMETRY].park)},
    {PUBLISH("skip_ladder", VALUE_FLAG, destinations[TARGET_TELEMETRY].skips_ladder),
     NEEDS(TARRY_WITH_SKIP_LADDER)},
    {PUBLISH("resolution", VALUE_DURATION, destinations[TARGET_TELEMETRY].resolution_ms),
     RANGE(1, DAY_MS), NEEDS(TARRY_WITH_SMALL_LADDERS)},
    {PUBLISH("max_delay", VALUE_DURATION, destinations[TARGET_TELEMETRY].max_delay_ms),
     RANGE(SECOND_MS, MESSAGE_MAX_DELAY_MS), NEEDS(TARRY_WITH_SMALL_LADDERS)},
    {PUBLISH("max_rate", VALUE_NUMBER, max_rate), RANGE(1, 1000000)},
    {PUBLISH("upload_interval", VALUE_DURATION, upload.interval_ms),
     RANGE(10 * SECOND_MS, 365 * DAY_MS), NEEDS(TARRY_WITH_UPLOAD_TIMES)},
    {PUBLISH("upload_window", VALUE_WINDOWS, upload.windows), NEEDS(TARRY_WITH_UPLOAD_TIMES)},
    {PUBLISH("zone", VALUE_ZONE, upload.zone),
     NEEDS(TARRY_WITH_UPLOAD_TIMES || TARRY_WITH_BYTE_BUDGET)},
    {PUBLISH("monthly_bytes", VALUE_SIZE, upload.monthly_bytes), RANGE(KIB, 1024 * GIB),
     NEEDS(TARRY_WITH_BYTE_BUDGET)},
    {PUBLISH("compress", VALUE_CHOICE, spool.compression), ONE_OF(compressions)},

    {SPOOL("max_size", VALUE_SIZE, spool.max_size_bytes), RANGE(32 * KIB, 64 * GIB)},
    {SPOOL("max_message", VALUE_SIZE, spool.max_message_bytes), RANGE(1, 128 * MIB)},
    {SPOOL("when_full", VALUE_CHOICE, spool.when_full), ONE_OF(when_full_actions)},

    {COMMANDS("exchange", VALUE_NAME, destinations[TARGET_COMMANDS].exchange), GUARDED},
    {COMMANDS("exchange_type", VALUE_CHOICE, destinations[TARGET_COMMANDS].type),
     ONE_OF(exchange_types), GUARDED},
    {COMMANDS("resolution", VALUE_DURATION, destinations[TARGET_COMMANDS].resolution_ms),
     RANGE(1, DAY_MS), NEEDS(TARRY_WITH_SMALL_LADDERS)},
    {COMMANDS("max_delay", VALUE_DURATION, destinations[TARGET_COMMANDS].max_delay_ms),
     RANGE(SECOND_MS, MESSAGE_MAX_DELAY_MS), NEEDS(TARRY_WITH_SMALL_LADDERS)},
    {COMMANDS("queue", VALUE_NAME, commands.queue), GUARDED},
    {COMMANDS("cancel_queue", VALUE_FLAG, commands.uses_cancel_queue),
     NEEDS(TARRY_WITH_CANCEL_QUEUE)},
    {COMMANDS("keys", VALUE_BINDINGS, commands.keys), GUARDED},
    {COMMANDS("shared", VALUE_FLAG, commands.shared), LOCAL_ONLY},
    {COMMANDS("concurrency", VALUE_NUMBER, commands.concurrency), RANGE(1, CONFIG_MAX_CONCURRENCY)},
    {COMMANDS("max_size", VALUE_SIZE, commands.inbox_bytes), RANGE(64 * KIB, 64 * MIB)},
    {COMMANDS("remember", VALUE_DURATION, commands.remember_ms), RANGE(0, MESSAGE_MAX_DELAY_MS)},
    {COMMANDS("results", VALUE_NAME_OR_NONE, commands.results_key)},

    {OFFICE("history", VALUE_DURATION, office.history_ms), RANGE(0, MESSAGE_MAX_DELAY_MS),
     NEEDS(TARRY_WITH_OFFICE)},
    {OFFICE("history_size", VALUE_SIZE, office.history_bytes), RANGE(MIB, 1024 * GIB),
     NEEDS(TARRY_WITH_OFFICE)},

    {COMMAND("exec", VALUE_PROGRAM, exec), GUARDED},
    {COMMAND("timeout", VALUE_DURATION, timeout_ms), RANGE(1, 365 * DAY_MS)},
    {COMMAND("retries", VALUE_NUMBER, retries), RANGE(0, 1000)},
    {COMMAND("retry_delay", VALUE_DURATION, retry_delay_ms), RANGE(0, 365 * DAY_MS)},
    {COMMAND("retry_max_delay", VALUE_DURATION, retry_max_delay_ms), RANGE(1, 365 * DAY_MS),
     NEEDS(TARRY_WITH_RETRY_LIMITS)},
    {COMMAND("retry_jitter", VALUE_PERCENT, retry_jitter_percent), NEEDS(TARRY_WITH_RETRY_LIMITS)},
    {COMMAND("allow", VALUE_NAMES, allow), GUARDED},
    {COMMAND("group", VALUE_NAME, group)},
    {COMMAND("lock", VALUE_NAME, lock), NEEDS(TARRY_WITH_LOCKS)},
    {COMMAND("detach", VALUE_FLAG, detach)},
    {COMMAND("once", VALUE_FLAG, once)},

#if TARRY_WITH_SCHEDULES
    {SCHEDULE("enabled", VALUE_FLAG, is_enabled)},
    {SCHEDULE("every", VALUE_DURATION, every_ms), RANGE(100, 365 * DAY_MS)},
    {SCHEDULE("at", VALUE_TIMES, at)},
    {SCHEDULE("align", VALUE_FLAG, is_aligned), NEEDS(TARRY_WITH_CALENDAR)},
    {SCHEDULE("offset", VALUE_DURATION, offset_ms), RANGE(0, 365 * DAY_MS),
     NEEDS(TARRY_WITH_CALENDAR)},
    {SCHEDULE("days", VALUE_DAYS, days), NEEDS(TARRY_WITH_CALENDAR)},
    {SCHEDULE("zone", VALUE_ZONE, zone)},
    {SCHEDULE("file", VALUE_PATH, file), GUARDED},
    {SCHEDULE("stream", VALUE_PATH, stream), NEEDS(TARRY_WITH_STREAMS), GUARDED},
    {SCHEDULE("baud", VALUE_NUMBER, baud), RANGE(300, 4000000), NEEDS(TARRY_WITH_STREAMS)},
    {SCHEDULE("exec", VALUE_PROGRAM, exec), GUARDED},
    {SCHEDULE("success", VALUE_EXIT_CODES, success)},
    {SCHEDULE("status", VALUE_FLAG, sends_status)},
    {SCHEDULE("command", VALUE_NAME, command), NEEDS(TARRY_WITH_RECURRING)},
    {SCHEDULE("body", VALUE_TEXT, body), NEEDS(TARRY_WITH_RECURRING)},
    {SCHEDULE("catch_up", VALUE_DURATION, catch_up_ms), RANGE(0, 365 * DAY_MS),
     NEEDS(TARRY_WITH_RECURRING)},
    {SCHEDULE("timeout", VALUE_DURATION, timeout_ms), RANGE(1, 365 * DAY_MS)},
    {SCHEDULE("lock", VALUE_NAME, lock), NEEDS(TARRY_WITH_LOCKS)},
    {SCHEDULE("deadband", VALUE_DECIMAL, deadband), NEEDS(TARRY_WITH_DEADBAND)},
    {SCHEDULE("max_silence", VALUE_DURATION, max_silence_ms), RANGE(100, 365 * DAY_MS),
     NEEDS(TARRY_WITH_DEADBAND)},
    {SCHEDULE("format", VALUE_CHOICE, format), ONE_OF(formats), NEEDS(TARRY_WITH_FORMATS)},
    {SCHEDULE("batch", VALUE_DURATION, batch_ms), RANGE(SECOND_MS, MESSAGE_MAX_BATCH_MS),
     NEEDS(TARRY_WITH_BATCHES)},
    {SCHEDULE("key", VALUE_NAME, key)},
    {SCHEDULE("content_type", VALUE_NAME, content_type)},
    {SCHEDULE("priority", VALUE_CHOICE, priority), ONE_OF(priorities)},
    {SCHEDULE("delay", VALUE_DURATION, delay_ms), RANGE(0, MESSAGE_MAX_DELAY_MS)},
    {SCHEDULE("spread", VALUE_DURATION, spread_ms), RANGE(0, 7 * DAY_MS)},
    {SCHEDULE("expire", VALUE_DURATION, expire_ms), RANGE(1, MESSAGE_MAX_DELAY_MS)},
#endif
};

_Static_assert(COUNT_OF(keys) <= KEYS_MAX, "KEYS_MAX has to cover the table");

bool keys_find_section(struct span word, enum section *section, struct error *error)
{
    const char *nearest = NULL;
    size_t least_distance = SIZE_MAX;
    for (enum section candidate = 0; candidate < SECTION_COUNT; candidate++) {
        struct span name = span_of(section_names[candidate]);
        size_t distance = words_distance(word, name);
        if (distance == 0) {
            *section = candidate;
            return true;
        }
        if (distance < least_distance && words_is_likely_typo(word, name)) {
            least_distance = distance;
            nearest = section_names[candidate];
        }
    }
    if (nearest)
        return FAIL(error, ERROR_CONFIG, "unknown section [%.*s]; the nearest is [%s]",
                    SPAN_ARGS(word), nearest);
    return FAIL(error, ERROR_CONFIG, "unknown section [%.*s]; tarry.conf(5) lists the sections",
                SPAN_ARGS(word));
}

/* Returns the key of the section that `name` is most likely a typo of, or NULL if none is near. */
static const struct key *find_near_key(enum section section, struct span name)
{
    const struct key *nearest = NULL;
    size_t least_distance = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct span known = span_of(keys[i].name);
        if (keys[i].section != section || !words_is_likely_typo(name, known))
            continue;
        size_t distance = words_distance(name, known);
        if (distance < least_distance) {
            least_distance = distance;
            nearest = &keys[i];
        }
    }
    return nearest;
}

static bool refuse_key(enum section section, const char *name, struct error *error)
{
    const char *here = section_names[section];
    const struct key *nearest = find_near_key(section, span_of(name));
    if (nearest)
        return FAIL(error, ERROR_CONFIG, "unknown key '%.40s' in [%s]; the nearest is '%s'", name,
                    here, nearest->name);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcasecmp(name, keys[i].name) == 0)
            return FAIL(error, ERROR_CONFIG, "the key '%s' belongs in [%s], not in [%s]", name,
                        section_names[keys[i].section], here);
    /* In [broker] the name is not quoted, since it may be a password on a line of its own. */
    if (section == SECTION_BROKER)
        return FAIL(error, ERROR_CONFIG, "unknown key in [broker]; tarry.conf(5) lists the keys");
    return FAIL(error, ERROR_CONFIG, "unknown key '%.40s' in [%s]; tarry.conf(5) lists the keys",
                name, here);
}

bool keys_find(enum section section, const char *name, size_t *key, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i].section == section && strcasecmp(name, keys[i].name) == 0) {
            *key = i;
            return true;
        }
    }
    return refuse_key(section, name, error);
}

bool keys_set(const struct place *place, size_t key, const char *value, struct error *error)
{
    void *field = (char *)place->owner + keys[key].offset;
    if (!values_read(place->config, place->folder, &keys[key].rule, value, field, error))
        return FAIL_WITHIN(error, "%s", keys[key].name);
    return true;
}

bool keys_forbid(enum key_guard guard, struct error *error)
{
    return FAIL(error, ERROR_FORBIDDEN, "%s",
                guard == GUARD_LOCAL ? "only the device's own file can change it"
                                     : "a push may change it only with managed_programs = yes");
}

static enum key_guard guard_of(const struct key *key, const union value *value)
{
    if (key->rule.kind == VALUE_ZONE && times_zone_is_any_file(value->text))
        return GUARD_PROGRAMS;
    /* To read one secret less is harmless, and lets a device change how it logs in. */
    if (key->section == SECTION_BROKER && key->rule.kind == VALUE_PATH && !value->text)
        return GUARD_NONE;
    /* To switch a schedule on is to run or read what it names. */
    if (key->section == SECTION_SCHEDULE && key->offset == offsetof(struct schedule, is_enabled))
        return value->flag ? GUARD_PROGRAMS : GUARD_NONE;
    return key->guard;
}

static bool override(const struct place *place, const struct key *key, const char *typed,
                     enum key_guard passable, struct error *error)
{
    union value old = {0};
    union value new = {0};
    void *field = (char *)place->owner + key->offset;
    memcpy(&old, field, key->size);
    memcpy(&new, (const char *)place->defaults + key->offset, key->size);
    if (!values_read(place->config, place->folder, &key->rule, typed, &new, error))
        return false;
    enum key_guard guard = guard_of(key, &new);
    if (guard > passable && !values_are_equal(key->rule.kind, &old, &new))
        return keys_forbid(guard, error);
    memcpy(field, &new, key->size);
    return true;
}

bool keys_override(const struct place *place, size_t key, const char *value,
                   enum key_guard passable, struct error *error)
{
    if (!override(place, &keys[key], value, passable, error))
        return FAIL_WITHIN(error, "%s", keys[key].name);
    return true;
}
