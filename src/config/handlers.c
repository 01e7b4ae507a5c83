#include "config/handlers.h"

#include "base/units.h"

#include <string.h>

#define BROKER_ACK_TIMEOUT_MS (30 * MINUTE_MS)
#define LONGEST_PAUSE_MS (365 * DAY_MS)

enum {
    /* A built-in command is started again only after a restart, to find out how far it had got. */
    BUILT_IN_RETRIES = 9,
};

const struct handler *handlers_find(const struct command_settings *settings, struct span type)
{
    struct span name = type.size ? type : span_of("default");
    for (const struct handler *handler = settings->handlers; handler; handler = handler->next)
        if (span_is(name, handler->name))
            return handler;
    return NULL;
}

bool handler_allows(const struct handler *handler, struct span sender)
{
    if (!handler->allow)
        return true;
    for (char *const *user = handler->allow; *user; user++)
        if (span_is(sender, *user))
            return true;
    return false;
}

int64_t handler_most_attempts(const struct handler *handler)
{
    if (handler->once || handler->detach)
        return 1;
    return 1 + handler->retries;
}

static int64_t longest_pause_ms(const struct handler *handler, int64_t attempt)
{
    int64_t most_ms = handler->retry_max_delay_ms ? handler->retry_max_delay_ms : LONGEST_PAUSE_MS;
    int64_t pause_ms = handler->retry_delay_ms;
    for (int64_t i = 1; i < attempt && pause_ms < most_ms; i++)
        pause_ms *= 2;
    return pause_ms < most_ms ? pause_ms : most_ms;
}

int64_t handler_pause_ms(const struct handler *handler, int64_t attempt, uint16_t chance)
{
    int64_t pause_ms = longest_pause_ms(handler, attempt);
    if (!TARRY_WITH_RETRY_LIMITS)
        return pause_ms;
    return pause_ms - pause_ms * handler->retry_jitter_percent / 100 * chance / UINT16_MAX;
}

static int64_t longest_run_ms(const struct handler *handler)
{
    int64_t run_ms = handler->detach ? 0 : handler->timeout_ms;
    for (int64_t attempt = 1; attempt < handler_most_attempts(handler); attempt++)
        run_ms += longest_pause_ms(handler, attempt) + handler->timeout_ms;
    return run_ms;
}

static const char *find_fault(const struct config *config, const struct handler *handler)
{
    if (!handler->exec && !handler->is_built_in)
        return "has no exec";
    if (handler->group_number > CONFIG_MAX_GROUPS)
        return "makes more than 31 groups and locks";
    if (handler->lock && handler->detach)
        return "has a lock, which cannot be kept with detach = yes";
    if (config->commands.shared && handler->once)
        return "has once = yes, which a shared queue cannot promise";
    if (config->commands.shared && longest_run_ms(handler) >= BROKER_ACK_TIMEOUT_MS)
        return "can take 30m or more with its timeout and retries, and on a shared queue the "
               "broker waits no longer";
    return NULL;
}

static bool names_an_agent(const struct config *config)
{
    /* The default key is the id. */
    if (!config->commands.keys || strstr(config->commands.queue, "<id>"))
        return true;
    for (char *const *key = config->commands.keys; *key; key++)
        if (strstr(*key, "<id>"))
            return true;
    return false;
}

static bool shares_number(const struct handler *handler, const struct handler *other)
{
    if (handler->is_built_in)
        return other->is_built_in;
    if (handler->group)
        return span_is(span_of(other->group), handler->group);
    return !other->group && span_is(span_of(other->lock), handler->lock);
}

/* Gives all handlers of one group the same number. The runner passes over commands by that number,
 * so those that may have to wait for a lock need one too. The built-in ones take turns as well. */
static void number_groups(struct handler *handlers)
{
    unsigned group_count = 0;
    for (struct handler *handler = handlers; handler; handler = handler->next) {
        if (!handler->group && !handler->lock && !handler->is_built_in)
            continue;
        const struct handler *first = handlers;
        while (!shares_number(handler, first))
            first = first->next;
        if (first == handler)
            handler->group_number = ++group_count;
        else
            handler->group_number = first->group_number;
    }
}

static bool add_built_in(struct config *config, const char *type, struct error *error)
{
    const struct handler *other = handlers_find(&config->commands, span_of(type));
    if (other)
        return FAIL(error, ERROR_CONFIG, "%s: with managed_by, the type %s is tarry's own",
                    other->origin, type);
    struct handler *handler = config_allocate(config, sizeof *handler);
    *handler = (struct handler){
        .next = config->commands.handlers,
        .name = type,
        .origin = config->path,
        .allow = config->management.users,
        .retries = BUILT_IN_RETRIES,
        .is_built_in = true,
    };
    config->commands.handlers = handler;
    return true;
}

static bool add_management(struct config *config, struct error *error)
{
    if (config->commands.shared || !*config->commands.results_key)
        return FAIL(error, ERROR_CONFIG,
                    "%s: managed_by needs [commands] results, and a queue that is not shared",
                    config->path);
    return add_built_in(config, PUSH_TYPE, error) && add_built_in(config, CSR_TYPE, error);
}

bool handlers_settle(struct config *config, struct error *error)
{
    if (TARRY_WITH_PUSH && config->management.users && !add_management(config, error))
        return false;
    number_groups(config->commands.handlers);
    for (struct handler *handler = config->commands.handlers; handler; handler = handler->next) {
        const char *fault = find_fault(config, handler);
        if (fault)
            return FAIL(error, ERROR_CONFIG, "%s: [command %s] %s", handler->origin, handler->name,
                        fault);
    }
    if (config->commands.shared && (config->upload.interval_ms || config->upload.windows.count))
        return FAIL(error, ERROR_CONFIG,
                    "%s: shared = yes needs an open link, so no upload_interval or upload_window",
                    config->path);
    if (config->commands.shared && names_an_agent(config))
        return FAIL(
            error, ERROR_CONFIG,
            "%s: with shared = yes, set [commands] queue and keys, without <id>, so that all "
            "agents have the same",
            config->path);
    return true;
}
