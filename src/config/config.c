#include "config/config.h"

#include "base/text.h"
#include "base/units.h"
#include "config/handlers.h"
#include "config/schedules.h"
#include "delay/queues.h"
#include "runtime/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct allocation {
    struct allocation *next;
    max_align_t bytes[];
};

void *config_allocate(struct config *config, size_t size)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + size);
    if (!allocation) {
        report("out of memory");
        exit(error_exit_code(ERROR_SYSTEM));
    }
    allocation->next = config->allocations;
    config->allocations = allocation;
    return allocation->bytes;
}

char *config_printf(struct config *config, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = config_allocate(config, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void config_free(struct config *config)
{
    while (config->allocations) {
        struct allocation *allocation = config->allocations;
        config->allocations = allocation->next;
        free(allocation);
    }
}

const char *config_replace(struct config *config, const char *text, const char *mark,
                           const char *value)
{
    const char *found = strstr(text, mark);
    while (found) {
        int before = (int)(found - text);
        text = config_printf(config, "%.*s%s%s", before, text, value, found + strlen(mark));
        found = strstr(text + before + strlen(value), mark);
    }
    return text;
}

static bool settle_destinations(struct config *config, struct error *error)
{
    for (int target = 0; target < TARGET_COUNT; target++) {
        struct destination *destination = &config->destinations[target];
        destination->prefix =
            config_replace(config, destination->prefix, "<exchange>", destination->exchange);
        if (strlen(destination->prefix) > DESTINATION_MAX_PREFIX_BYTES)
            return FAIL(error, ERROR_CONFIG,
                        "the prefix for exchange %.40s is longer than %d bytes",
                        destination->exchange, DESTINATION_MAX_PREFIX_BYTES);
        if (span_starts_with(span_of(destination->prefix), "amq."))
            return FAIL(error, ERROR_CONFIG,
                        "the prefix %s starts with amq., which the broker keeps for itself",
                        destination->prefix);
        if (destination->max_delay_ms < destination->resolution_ms)
            return FAIL(error, ERROR_CONFIG, "[%s] max_delay is shorter than its resolution",
                        target == TARGET_TELEMETRY ? "publish" : "commands");
    }
    const struct destination *telemetry = &config->destinations[TARGET_TELEMETRY];
    const struct destination *commands = &config->destinations[TARGET_COMMANDS];
    if (strcmp(telemetry->prefix, commands->prefix) == 0)
        return FAIL(
            error, ERROR_CONFIG,
            "[publish] and [commands] would share the ladder %s; give each its own exchange",
            commands->prefix);
    if (destination_scheme(telemetry) == SCHEME_QUEUES && !config->broker.declare)
        return FAIL(error, ERROR_CONFIG,
                    "scheme = queues declares a queue for each delay, so it needs declare = yes");
    return true;
}

static bool check_broker(const struct config *config, struct error *error)
{
    if (!config->broker.urls.count)
        return FAIL(error, ERROR_CONFIG, "[broker] url is missing");
    if (!config->broker.cert_file != !config->broker.key_file)
        return FAIL(error, ERROR_WRONG_KEY,
                    "[broker] cert_file and key_file go together: %s is missing",
                    config->broker.cert_file ? "key_file" : "cert_file");
    for (size_t i = 0; i < config->broker.urls.count; i++) {
        const struct url *url = &config->broker.urls.items[i];
        if (config->broker.password_file && (url->password || !url->user))
            return FAIL(error, ERROR_CONFIG,
                        "with password_file, [broker] url has a user and no password, like "
                        "amqps://user@host");
        if (url->user && !url->password && !config->broker.password_file)
            return FAIL(error, ERROR_CONFIG,
                        "[broker] url has a user but no password, and there is no password_file");
        if (config->broker.cert_file && !url->tls)
            return FAIL(error, ERROR_CONFIG,
                        "cert_file needs an amqps:// url; amqp:// is plain text");
    }
    return true;
}

/* reader.c has the defaults of [command NAME], and schedules.c those of [schedule NAME]. */
void config_set_defaults(struct config *config)
{
    const struct destination ladder = {
        .scheme = SCHEME_LADDER,
        .type = EXCHANGE_TOPIC,
        .prefix = "<exchange>.delay",
        .park = true,
        .resolution_ms = 1,
        .max_delay_ms = MESSAGE_MAX_DELAY_MS,
    };
    *config = (struct config){
        .clock = {.mode = CLOCK_MODE_AUTO},
        .management = {.trial_ms = 10 * MINUTE_MS},
        .broker = {.ca_file = "/etc/ssl/certs/ca-certificates.crt",
                   .heartbeat_ms = 60 * SECOND_MS,
                   .declare = true},
        .destinations = {[TARGET_TELEMETRY] = ladder, [TARGET_COMMANDS] = ladder},
        .default_key = "",
        .spool = {.max_size_bytes = 64 * MIB,
                  .max_message_bytes = MIB,
                  .when_full = WHEN_FULL_REJECT},
        .commands = {.queue = "<exchange>.<id>",
                     .uses_cancel_queue = TARRY_WITH_CANCEL_QUEUE,
                     .concurrency = 1,
                     .remember_ms = 10 * MINUTE_MS,
                     .inbox_bytes = 4 * MIB,
                     .results_key = "<id>.result"},
        .office = {.history_ms = 7 * DAY_MS, .history_bytes = 512 * MIB},
    };
    config->destinations[TARGET_TELEMETRY].exchange = "telemetry";
    config->destinations[TARGET_COMMANDS].exchange = "commands";
}

/* These checks need the included file too, so a sender that may not read it skips them. */
static bool check_complete(struct config *config, struct error *error)
{
    if (!handlers_settle(config, error))
        return false;
    if (TARRY_WITH_SCHEDULES && !schedules_check(config, error))
        return false;
    if (!check_broker(config, error))
        return FAIL_WITHIN(error, "%s", config->path);
    return true;
}

bool config_settle(struct config *config, struct error *error)
{
    config->commands.max_message_bytes = config->spool.max_message_bytes;
    schedules_remove_disabled(config);
    if (!config->lacks_included && !check_complete(config, error))
        return false;
    if (!settle_destinations(config, error))
        return FAIL_WITHIN(error, "%s", config->path);
    return true;
}

void config_forbid_declaring(struct config *config)
{
    config->broker.declare = false;
}

static bool expand(struct config *config, const char **name, const char *key, struct error *error)
{
    *name = config_replace(config, *name, "<id>", config->id);
    if (strlen(*name) > MESSAGE_MAX_NAME_BYTES)
        return FAIL(error, ERROR_CONFIG, "%s: %s is longer than %d bytes with the id filled in",
                    config->path, key, MESSAGE_MAX_NAME_BYTES);
    return true;
}

static bool expand_keys(struct config *config, struct error *error)
{
    static char *const own[] = {"<id>", NULL};
    char *const *patterns = config->commands.keys ? config->commands.keys : own;
    size_t count = 0;
    while (patterns[count])
        count++;
    config->commands.keys = config_allocate(config, (count + 1) * sizeof(char *));
    memcpy(config->commands.keys, patterns, count * sizeof(char *));
    for (char **key = config->commands.keys; *key; key++)
        if (!expand(config, (const char **)key, "[commands] keys", error))
            return false;
    return true;
}

static void name_cancel_queue(struct config *config)
{
    struct command_settings *commands = &config->commands;
    bool has_room = strlen(commands->queue) + strlen(CANCEL_QUEUE_SUFFIX CANCEL_FILTER_SUFFIX) <=
                    MESSAGE_MAX_NAME_BYTES;
    if (commands->uses_cancel_queue && !commands->shared && has_room)
        commands->cancel_queue = config_printf(config, "%s" CANCEL_QUEUE_SUFFIX, commands->queue);
}

bool config_identify(struct config *config, const char *fallback, struct error *error)
{
    if (!config->id)
        config->id = config_printf(config, "%s", fallback);
    if (!*config->id || !text_is_plain(span_of(config->id)))
        return FAIL(error, ERROR_CONFIG, "%s: set [agent] id, since '%s' cannot serve as one",
                    config->path, config->id);
    if (!expand_keys(config, error))
        return false;
    if (TARRY_WITH_SCHEDULES && !schedules_identify(config, error))
        return false;
    config->commands.results_key_template = config->commands.results_key;
    config->commands.queue = config_replace(config, config->commands.queue, "<exchange>",
                                            config->destinations[TARGET_COMMANDS].exchange);
    if (!expand(config, &config->commands.queue, "[commands] queue", error) ||
        !expand(config, &config->commands.results_key, "[commands] results", error) ||
        !expand(config, &config->default_key, "[publish] key", error))
        return false;
    name_cancel_queue(config);

    for (int target = 0; target < TARGET_COUNT; target++) {
        struct name ladder = destination_name(&config->destinations[target], ".");
        if (span_starts_with(span_of(config->commands.queue), ladder.text))
            return FAIL(error, ERROR_CONFIG,
                        "%s: the command queue %s would be among the ladder's own", config->path,
                        config->commands.queue);
    }
    const struct message probe = {.key = span_of(config->default_key)};
    if (config_admits(config, &probe, error))
        return true;
    error->kind = ERROR_CONFIG;
    return FAIL_WITHIN(error, "%s: [publish] key", config->path);
}

bool config_copy_for_id(struct config *copy, const struct config *shared, const char *id,
                        struct error *error)
{
    *copy = *shared;
    copy->allocations = NULL;
    copy->id = id;
    return config_identify(copy, id, error);
}

bool broker_settings_use_tls(const struct broker_settings *settings)
{
    for (size_t i = 0; i < settings->urls.count; i++)
        if (settings->urls.items[i].tls)
            return true;
    return false;
}

void config_default_key(const struct config *config, struct message *message)
{
    if (!message->key.data)
        message->key =
            span_of(message->target == TARGET_COMMANDS ? config->id : config->default_key);
}

bool config_admits(const struct config *config, const struct message *message, struct error *error)
{
    const struct destination *destination = &config->destinations[message->target];
    if (message->body.size > (uint64_t)config->spool.max_message_bytes)
        return FAIL(error, ERROR_BAD_DATA, "the message is larger than max_message, which is %s",
                    units_format_size(config->spool.max_message_bytes).text);
    if (destination_scheme(destination) == SCHEME_QUEUES &&
        message->key.size > queues_max_key_bytes(destination))
        return FAIL(error, ERROR_USAGE,
                    "the key is longer than the %zu bytes that fit a queue's name in scheme queues",
                    queues_max_key_bytes(destination));
    if (message->target == TARGET_COMMANDS && span_is(message->type, RESULT_TYPE))
        return FAIL(error, ERROR_USAGE,
                    "the type " RESULT_TYPE " is for results, and runs nothing");
    int64_t delay_ms = message->delay_ms;
    if (message->at_ms && message->accepted.wall_ms)
        delay_ms = message->at_ms - message->accepted.wall_ms;
    if (destination_scheme(destination) == SCHEME_PLUGIN && !message->is_held &&
        delay_ms > PLUGIN_MAX_DELAY_MS && destination->max_delay_ms > PLUGIN_MAX_DELAY_MS)
        return FAIL(
            error, ERROR_USAGE,
            "the delay is longer than the 4294967295 ms, about 49d, that scheme plugin can do");
    return message_check(message, error);
}
