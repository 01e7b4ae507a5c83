#include "fleet/definitions.h"

#include "base/json.h"

#include <string.h>

static struct buffer *begin_item(struct definitions *definitions, enum definitions_list list)
{
    struct buffer *out = &definitions->lists[list];
    json_text(out, out->size ? ",\n{\"vhost\":" : "\n{\"vhost\":", definitions->vhost);
    return out;
}

static void add_declaration(void *context, const struct declaration *declaration)
{
    bool is_binding = declaration->kind == BIND_EXCHANGE || declaration->kind == BIND_QUEUE;
    bool is_exchange = declaration->kind == DECLARE_EXCHANGE || declaration->kind == BIND_EXCHANGE;
    struct buffer *out = begin_item(context, is_binding    ? DEFINED_BINDINGS
                                             : is_exchange ? DEFINED_EXCHANGES
                                                           : DEFINED_QUEUES);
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

void definitions_add_topology(struct definitions *definitions, const struct topology *topology)
{
    topology_walk(topology, TOPOLOGY_DECLARE, (struct declarer){add_declaration, definitions});
}

static void add_literal(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\^$.|?*+()[]{}", *text))
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, *text);
    }
}

/* Matches any of `names`, which end with NULL. The first may go on as `tail` says. */
static void add_pattern(struct buffer *out, const char *lead, const char *const *names,
                        const char *tail)
{
    struct buffer pattern = {0};
    for (const char *const *name = names; *name; name++) {
        buffer_add_text(&pattern, name == names ? "^" : "|^");
        add_literal(&pattern, *name);
        buffer_printf(&pattern, "%s$", name == names ? tail : "");
    }
    json_span(out, lead, buffer_span(&pattern));
    out->failed |= pattern.failed;
    buffer_free(&pattern);
}

static bool is_under_id(const char *key, const char *id)
{
    return span_starts_with(span_of(key), id) && strchr(".", key[strlen(id)]);
}

void definitions_add_permissions(struct definitions *definitions, const struct config *device)
{
    const struct destination *telemetry = &device->destinations[TARGET_TELEMETRY];
    struct name entry = destination_name(telemetry, ".in");
    const char *exchanges[3] = {telemetry->scheme == SCHEME_LADDER ? entry.text
                                                                   : telemetry->exchange};
    if (telemetry->scheme == SCHEME_LADDER && !telemetry->park)
        exchanges[1] = telemetry->exchange;
    const char *keys[4 + CONFIG_MAX_SCHEDULES] = {device->id};
    size_t key_count = 1;
    if (!is_under_id(device->default_key, device->id))
        keys[key_count++] = device->default_key;
    if (*device->results_key && !is_under_id(device->results_key, device->id))
        keys[key_count++] = device->results_key;
    for (const struct schedule *schedule = device->schedules; schedule; schedule = schedule->next)
        if (!is_under_id(schedule->key, device->id))
            keys[key_count++] = schedule->key;

    struct buffer *out = begin_item(definitions, DEFINED_PERMISSIONS);
    json_text(out, ",\"configure\":\"^$\",\"user\":", device->id);
    add_pattern(out, ",\"write\":", exchanges, "");
    add_pattern(out, ",\"read\":", (const char *[]){device->command_queue, NULL}, "");
    buffer_add_byte(out, '}');
    for (const char *const *exchange = exchanges; *exchange; exchange++) {
        out = begin_item(definitions, DEFINED_TOPIC_PERMISSIONS);
        json_text(out, ",\"read\":\"^$\",\"user\":", device->id);
        json_text(out, ",\"exchange\":", *exchange);
        add_pattern(out, ",\"write\":", keys, "(\\..*)?");
        buffer_add_byte(out, '}');
    }
}

void definitions_finish(struct definitions *definitions, struct buffer *out)
{
    static const char *const names[DEFINED_LIST_COUNT] = {"exchanges", "queues", "bindings",
                                                          "permissions", "topic_permissions"};
    json_text(out, "{\"vhosts\":[{\"name\":", definitions->vhost);
    buffer_add_text(out, "}]");
    for (size_t i = 0; i < DEFINED_LIST_COUNT; i++) {
        buffer_printf(out, ",\n\"%s\":[", names[i]);
        buffer_add(out, buffer_span(&definitions->lists[i]));
        buffer_add_byte(out, ']');
        out->failed |= definitions->lists[i].failed;
        buffer_free(&definitions->lists[i]);
    }
    buffer_add_text(out, "}\n");
}
