#include "fleet/history_topology.h"

#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The broker drops only whole segments. */
#define LARGEST_SEGMENT_BYTES (8 * MIB)

static const struct destination *telemetry_of(const struct config *config)
{
    return &config->destinations[TARGET_TELEMETRY];
}

struct name history_name(const struct config *config)
{
    return destination_name(telemetry_of(config), ".history");
}

static struct name entry_name(const struct config *config)
{
    return destination_name(telemetry_of(config), ".history.in");
}

static struct name keys_name(const struct config *config)
{
    return destination_name(telemetry_of(config), ".history.keys");
}

void history_declare_stream(const struct config *config, struct declarer declarer)
{
    const struct office_settings *office = &config->office;
    char age[24];
    snprintf(age, sizeof age, "%" PRId64 "s", (office->history_ms + SECOND_MS - 1) / SECOND_MS);
    int64_t segment_bytes = office->history_bytes / 8;
    if (segment_bytes > LARGEST_SEGMENT_BYTES)
        segment_bytes = LARGEST_SEGMENT_BYTES;
    DECLARE(declarer, .kind = DECLARE_QUEUE, .name = history_name(config).text,
            .arguments = {{.name = "x-queue-type", .text = "stream"},
                          {.name = "x-max-age", .text = age},
                          {.name = "x-max-length-bytes", .number = office->history_bytes},
                          {.name = "x-stream-max-segment-size-bytes", .number = segment_bytes}});
}

/* The id has to be a word of its own, and not the only one. */
static bool takes_wildcard(const char *template)
{
    const char *mark = strstr(template, "<id>");
    if (!mark)
        return true;
    char next = mark[strlen("<id>")];
    return mark == template ? next == '.' : mark[-1] == '.' && (next == '.' || !next);
}

static void bind_key(const struct config *config, const char *key, struct declarer declarer)
{
    const struct destination *telemetry = telemetry_of(config);
    DECLARE(declarer, .kind = BIND_QUEUE, .name = history_name(config).text,
            .source = keys_name(config).text, .key = key);
    if (!destination_parks(telemetry))
        DECLARE(declarer, .kind = BIND_EXCHANGE, .name = entry_name(config).text,
                .source = telemetry->exchange, .key = key);
}

/* With `has_wildcard`, the device's id is one. */
static void bind_keys(const struct config *device, bool has_wildcard, struct declarer declarer)
{
    const struct command_settings *commands = &device->commands;
    char usual_key[sizeof(struct name)];
    snprintf(usual_key, sizeof usual_key, "%s" HEALTH_KEY_SUFFIX, device->id);
    bind_key(device, usual_key, declarer);
    if (*commands->results_key && (!has_wildcard || takes_wildcard(commands->results_key_template)))
        bind_key(device, commands->results_key, declarer);
    for (const struct schedule *each = device->schedules; each; each = each->next)
        if (each->sends_status && strcmp(each->key, usual_key) != 0 &&
            (!has_wildcard || takes_wildcard(each->key_template)))
            bind_key(device, each->key, declarer);
}

void history_declare_routes(const struct config *shared, struct declarer declarer)
{
    struct name entry = entry_name(shared);
    struct name keys = keys_name(shared);
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .name = keys.text, .type = EXCHANGE_TOPIC);
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .name = entry.text, .type = EXCHANGE_HEADERS,
            .arguments = {{.name = "alternate-exchange", .text = keys.text}});
    DECLARE(
        declarer, .kind = BIND_QUEUE, .name = history_name(shared).text, .source = entry.text,
        .arguments = {{.name = "x-match", .text = "all"}, {.name = HISTORY_HEADER, .number = 1}});

    struct config any;
    struct error unused;
    if (config_copy_for_id(&any, shared, "#", &unused))
        bind_keys(&any, true, declarer);
    config_free(&any);
    if (destination_parks(telemetry_of(shared)))
        DECLARE(declarer, .kind = BIND_EXCHANGE, .name = entry.text,
                .source = destination_name(telemetry_of(shared), ".out").text);
}

bool history_needs_device_routes(const struct config *device)
{
    const struct destination *telemetry = telemetry_of(device);
    if (telemetry->type == EXCHANGE_DIRECT && !destination_parks(telemetry))
        return true;
    for (const struct schedule *each = device->schedules; each; each = each->next)
        if (each->sends_status && !takes_wildcard(each->key_template))
            return true;
    return !takes_wildcard(device->commands.results_key_template);
}

void history_declare_device_routes(const struct config *device, struct declarer declarer)
{
    bind_keys(device, false, declarer);
}
