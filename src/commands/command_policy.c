#include "commands/command_policy.h"

#include "config/handlers.h"
#include "inbox/inbox.h"

#include <string.h>

static const char not_allowed[] = "its user_id is not in allow";

const char *command_policy_sender_refusal(const struct command_settings *settings, struct span type,
                                          struct span sender)
{
    const struct handler *handler = handlers_find(settings, type);
    if (!handler && (span_is(type, PUSH_TYPE) || span_is(type, CSR_TYPE)))
        return "the device has no [agent] managed_by";
    if (!handler)
        return "no [command] section has its type";
    if (handler_allows(handler, sender))
        return NULL;
    return handler->is_built_in ? "its user_id is not in managed_by" : not_allowed;
}

static bool has_nul(struct span text)
{
    return text.size && memchr(text.data, '\0', text.size);
}

static const char *cancel_refusal(const struct command_settings *settings,
                                  const struct delivery *delivery)
{
    if (!delivery->cancels.size || delivery->cancels.size > MESSAGE_MAX_NAME_BYTES)
        return "its tarry-cancel is not an id: text of 1 to 255 bytes";
    if (delivery->remember_ms == DELIVERY_GARBLED || delivery->remember_ms == 0)
        return "its tarry-remember is not a number of milliseconds above 0";
    /* One who may send nothing must not be able to push other cancels out of memory. */
    for (const struct handler *handler = settings->handlers; handler; handler = handler->next)
        if (handler_allows(handler, delivery->sender))
            return NULL;
    return not_allowed;
}

/* A smaller number is in seconds, or is a duration. Taken as a time, it would be in 1970. */
bool command_policy_is_a_time(int64_t time_ms)
{
    return time_ms >= INT64_C(10000000000) && time_ms <= COMMAND_LATEST_MS;
}

static const char *time_refusal(const struct delivery *delivery)
{
    if (delivery->hold == DELIVERY_GARBLED || delivery->hold > 1)
        return "its tarry-hold is neither 0 nor 1";
    if (delivery->hold == 1 && !command_policy_is_a_time(delivery->due_ms))
        return "a hold needs a tarry-due, in whole milliseconds since 1970";
    if (delivery->deadline_ms != DELIVERY_ABSENT &&
        !command_policy_is_a_time(delivery->deadline_ms))
        return "its tarry-deadline is not in whole milliseconds since 1970";
    return NULL;
}

const char *command_policy_refusal(const struct command_settings *settings,
                                   const struct delivery *delivery)
{
    if (!delivery->is_readable)
        return "its properties are too large, or nested too deeply";
    if (!delivery->has_own_key)
        return "its routing key is not among [commands] keys";
    if (settings->shared && (delivery->is_cancel || delivery->hold == 1))
        return "a shared queue takes no holds and no cancels";
    if (delivery->is_cancel)
        return cancel_refusal(settings, delivery);
    const char *refusal = command_policy_sender_refusal(settings, delivery->type, delivery->sender);
    if (refusal)
        return refusal;
    if (delivery->body_size > (uint64_t)inbox_largest_body_bytes(settings))
        return "its body is larger than max_message, or than a quarter of [commands] max_size";
    if (has_nul(delivery->id) || has_nul(delivery->key))
        return "its id or key has a NUL, which an environment variable cannot hold";
    return time_refusal(delivery);
}
