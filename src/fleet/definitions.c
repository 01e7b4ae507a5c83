#include "fleet/definitions.h"

#include "base/json.h"
#include "fleet/history_topology.h"
#include "fleet/pattern.h"
#include "fleet/shield.h"

#include <string.h>

static struct buffer *begin_item(struct definitions *definitions, enum definitions_list list)
{
    struct buffer *out = &definitions->lists[list];
    json_text(out, out->size ? ",\n{\"vhost\":" : "\n{\"vhost\":", definitions->vhost);
    return out;
}

static enum definitions_list list_for(enum declaration_kind kind)
{
    if (kind == DECLARE_EXCHANGE)
        return DEFINED_EXCHANGES;
    if (kind == DECLARE_QUEUE)
        return DEFINED_QUEUES;
    return DEFINED_BINDINGS;
}

static void add_declaration(void *context, const struct declaration *declaration)
{
    /* An import of definitions cannot remove anything. */
    if (declaration->kind == UNBIND_QUEUE)
        return;
    bool is_binding = declaration->kind == BIND_EXCHANGE || declaration->kind == BIND_QUEUE;
    bool is_exchange = declaration->kind == DECLARE_EXCHANGE || declaration->kind == BIND_EXCHANGE;
    struct buffer *out = begin_item(context, list_for(declaration->kind));
    if (is_binding) {
        json_text(out, ",\"source\":", declaration->source);
        json_text(out, ",\"destination\":", declaration->name);
        json_text(out, ",\"destination_type\":", is_exchange ? "exchange" : "queue");
        json_text(out, ",\"routing_key\":", declaration->key ? declaration->key : "");
    } else {
        json_text(out, ",\"name\":", declaration->name);
        if (is_exchange)
            json_text(out,
                      ",\"internal\":false,\"type\":", destination_type_name(declaration->type));
        buffer_add_text(out, ",\"durable\":true,\"auto_delete\":false");
    }
    buffer_add_text(out, ",\"arguments\":{");
    for (size_t i = 0; i < DECLARATION_MAX_ARGUMENTS && declaration->arguments[i].name; i++) {
        const struct argument *argument = &declaration->arguments[i];
        json_text(out, i ? "," : "", argument->name);
        if (argument->text)
            json_text(out, ":", argument->text);
        else
            json_count(out, ":", (uint64_t)argument->number);
    }
    buffer_add_text(out, "}}");
}

struct declarer definitions_declarer(struct definitions *definitions)
{
    return (struct declarer){.take = add_declaration, .context = definitions};
}

void definitions_add_topology(struct definitions *definitions, const struct topology *topology)
{
    topology_walk(topology, TOPOLOGY_DECLARE, definitions_declarer(definitions));
}

void definitions_add_shield(struct definitions *definitions, struct span pattern)
{
    struct buffer *out = begin_item(definitions, DEFINED_POLICIES);
    json_text(out, ",\"name\":", shield_name(pattern).text);
    json_span(out, ",\"pattern\":", pattern);
    buffer_add_text(out, ",\"apply-to\":\"queues\",\"priority\":" SHIELD_PRIORITY
                         ",\"definition\":" SHIELD_DEFINITION "}");
}

/* Adds the pattern as a JSON string, and frees it. */
static void add_pattern(struct buffer *out, const char *lead, struct buffer *pattern)
{
    json_span(out, lead, buffer_span(pattern));
    if (pattern->failed)
        buffer_fail(out);
    buffer_free(pattern);
}

static bool is_under_id(const char *key, const char *id)
{
    if (!span_starts_with(span_of(key), id))
        return false;
    char next = key[strlen(id)];
    return next == '\0' || next == '.';
}

static void add_key(struct buffer *pattern, const char *key, const char *id)
{
    if (!is_under_id(key, id))
        pattern_add_choice(pattern, span_of(key), "$");
}

static void add_topic_permission(struct definitions *definitions, const struct config *device,
                                 const char *exchange)
{
    struct buffer keys = {0};
    pattern_add_choice(&keys, span_of(device->id), "(\\..*)?$");
    add_key(&keys, device->default_key, device->id);
    if (*device->commands.results_key)
        add_key(&keys, device->commands.results_key, device->id);
    for (const struct schedule *schedule = device->schedules; schedule; schedule = schedule->next)
        if (schedule->key)
            add_key(&keys, schedule->key, device->id);

    struct buffer *out = begin_item(definitions, DEFINED_TOPIC_PERMISSIONS);
    json_text(out, ",\"read\":\"^$\",\"user\":", device->id);
    json_text(out, ",\"exchange\":", exchange);
    add_pattern(out, ",\"write\":", &keys);
    buffer_add_byte(out, '}');
}

/* To check a wait queue, a login needs write permission on it. Together with read permission on an
 * exchange, that would also let it bind the queue. A device may read its command queue, and so any
 * exchange of the same name. It is therefore safe only if no exchange has that name. */
static bool may_check_wait_queues(const struct config *device)
{
    for (int target = 0; target < TARGET_COUNT; target++)
        if (strcmp(device->commands.queue, device->destinations[target].exchange) == 0)
            return false;
    return !span_starts_with(span_of(device->commands.queue), "amq.");
}

void definitions_add_permissions(struct definitions *definitions, const struct config *device)
{
    const struct destination *telemetry = &device->destinations[TARGET_TELEMETRY];
    struct buffer write = {0};
    if (telemetry->scheme == SCHEME_LADDER) {
        struct name entry = destination_name(telemetry, ".in");
        pattern_add_choice(&write, span_of(entry.text), "$");
        add_topic_permission(definitions, device, entry.text);
        if (may_check_wait_queues(device))
            pattern_add_choice(&write, span_of(telemetry->prefix), "\\.wait-[0-9]+$");
    }
    if (destination_takes_direct(telemetry)) {
        pattern_add_choice(&write, span_of(telemetry->exchange), "$");
        add_topic_permission(definitions, device, telemetry->exchange);
    }
    struct buffer read = {0};
    pattern_add_choice(&read, span_of(device->commands.queue), "$");
    if (device->commands.cancel_queue)
        pattern_add_choice(&read, span_of(device->commands.cancel_queue), "$");

    struct buffer *out = begin_item(definitions, DEFINED_PERMISSIONS);
    json_text(out, ",\"configure\":\"^$\",\"user\":", device->id);
    add_pattern(out, ",\"write\":", &write);
    add_pattern(out, ",\"read\":", &read);
    buffer_add_byte(out, '}');
}

/* Starts a pattern that matches the temporary queues with which tarry watches messages. */
static struct buffer pattern_of_watchers(const struct config *config)
{
    struct buffer pattern = {0};
    for (int target = 0; target < TARGET_COUNT; target++)
        pattern_add_choice(
            &pattern, span_of(destination_name(&config->destinations[target], WATCHER_INFIX).text),
            "[0-9a-z]+$");
    return pattern;
}

void definitions_add_operator(struct definitions *definitions, const struct config *config,
                              struct span user)
{
    const struct destination *telemetry = &config->destinations[TARGET_TELEMETRY];
    const struct destination *commands = &config->destinations[TARGET_COMMANDS];
    struct name exit = destination_name(telemetry, ".out");
    struct buffer configure = pattern_of_watchers(config);
    struct buffer write = pattern_of_watchers(config);
    struct buffer read = pattern_of_watchers(config);
    pattern_add_choice(&write, span_of(destination_name(commands, ".in").text), "$");
    pattern_add_choice(&read, span_of(history_name(config).text), "$");
    pattern_add_choice(&read, span_of(destination_name(commands, PARKED_COPIES_SUFFIX).text), "$");
    pattern_add_choice(
        &read, span_of(destination_parks(telemetry) ? exit.text : telemetry->exchange), "$");

    struct buffer *out = begin_item(definitions, DEFINED_PERMISSIONS);
    json_span(out, ",\"user\":", user);
    add_pattern(out, ",\"configure\":", &configure);
    add_pattern(out, ",\"write\":", &write);
    add_pattern(out, ",\"read\":", &read);
    buffer_add_byte(out, '}');
}

void definitions_finish(struct definitions *definitions, struct buffer *out)
{
    static const char *const names[DEFINED_LIST_COUNT] = {
        [DEFINED_POLICIES] = "policies",       [DEFINED_EXCHANGES] = "exchanges",
        [DEFINED_QUEUES] = "queues",           [DEFINED_BINDINGS] = "bindings",
        [DEFINED_PERMISSIONS] = "permissions", [DEFINED_TOPIC_PERMISSIONS] = "topic_permissions",
    };
    /* Importing a virtual host that exists resets its description, tags and default queue type. */
    buffer_add_text(out, "{\"vhosts\":[]");
    for (size_t i = 0; i < DEFINED_LIST_COUNT; i++) {
        buffer_printf(out, ",\n\"%s\":[", names[i]);
        buffer_add(out, buffer_span(&definitions->lists[i]));
        buffer_add_byte(out, ']');
        if (definitions->lists[i].failed)
            buffer_fail(out);
        buffer_free(&definitions->lists[i]);
    }
    buffer_add_text(out, "}\n");
}
