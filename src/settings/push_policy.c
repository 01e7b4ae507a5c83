#include "settings/push_policy.h"

#include "base/units.h"
#include "config/handlers.h"
#include "delay/topology.h"
#include "inbox/inbox.h"
#include "spool/size_limits.h"

#include <string.h>

enum {
    /* A push that takes a change back has to fit. */
    LEAST_BODY_BYTES = 8 * KIB,
};

/* One push from a wrong clock must not keep out all later ones. */
static bool is_from_the_future(int64_t made_ms, int64_t now_ms)
{
    return now_ms && made_ms > now_ms + HOUR_MS;
}

static bool check_newer(const struct push *push, const char *what, int64_t known_ms, int64_t now_ms,
                        struct error *error)
{
    if (push->made_ms > known_ms || is_from_the_future(known_ms, now_ms))
        return true;
    if (push->made_ms == known_ms)
        return FAIL(error, ERROR_BAD_DATA, "the device has already taken this push");
    return FAIL(error, ERROR_BAD_DATA, "a newer push, made at %s, has set the %s",
                units_format_time(known_ms).text, what);
}

bool push_policy_check_order(const struct pushed *pushed, const struct push *push, int64_t now_ms,
                             struct error *error)
{
    if (is_from_the_future(push->made_ms, now_ms))
        return FAIL(error, ERROR_BAD_DATA,
                    "it was made at %s, which is over an hour ahead of the device's clock",
                    units_format_time(push->made_ms).text);
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++)
        if ((push->parts[part].data || push->resets) &&
            !check_newer(push, push_part_name(part), pushed->newest_ms[part], now_ms, error))
            return false;
    return !push->is_spare ||
           check_newer(push, "spare password", pushed->spares[0].made_ms, now_ms, error);
}

static bool takes_key(const struct config *config, struct span key)
{
    const struct topology topology = {.destination = &config->destinations[TARGET_COMMANDS],
                                      .keys = config->commands.keys};
    return topology_takes_key(&topology, key);
}

bool push_policy_check_reach(const struct config *present, const struct config *next,
                             const struct command *command, struct error *error)
{
    const struct handler *pushes = handlers_find(&next->commands, span_of(PUSH_TYPE));
    int64_t body_bytes = inbox_largest_body_bytes(&next->commands);
    if (strcmp(present->id, next->id) != 0)
        return FAIL(error, ERROR_CONFIG, "the device's id would change to %s", next->id);
    if (!pushes || !pushes->is_built_in || !handler_allows(pushes, command->sender))
        return FAIL(error, ERROR_CONFIG,
                    "its sender would no longer be in managed_by, so another user has to push it");
    if (!takes_key(next, command->key) && !takes_key(next, span_of(next->id)))
        return FAIL(error, ERROR_CONFIG,
                    "[commands] keys would have neither the device's id nor this push's key");
    if (body_bytes < LEAST_BODY_BYTES && body_bytes < inbox_largest_body_bytes(&present->commands))
        return FAIL(error, ERROR_CONFIG, "with max_message under 8K, the next push might not fit");
    return true;
}

static bool has_plain_url(const struct config *config)
{
    for (size_t i = 0; i < config->broker.urls.count; i++)
        if (!config->broker.urls.items[i].tls)
            return true;
    return false;
}

bool push_policy_check_settings(const struct config *present, const struct config *next,
                                const struct push *push, uint64_t backlog_bytes,
                                struct error *error)
{
    int64_t max_size_bytes = next->spool.max_size_bytes;
    if (max_size_bytes < present->spool.max_size_bytes &&
        backlog_bytes > spool_intake_limit((uint64_t)max_size_bytes))
        return FAIL(error, ERROR_CONFIG, "the backlog would not fit a [spool] max_size of %s",
                    units_format_size(max_size_bytes).text);
    if (push->parts[PUSH_SETTINGS].data && has_plain_url(next) && !has_plain_url(present) &&
        !present->management.covers_programs)
        return FAIL(
            error, ERROR_CONFIG,
            "amqp:// is plain text, so a push may change to it only with managed_programs = yes");
    return true;
}
