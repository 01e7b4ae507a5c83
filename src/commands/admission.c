#include "commands/admission.h"

#include <string.h>

const struct handler *admission_find_handler(const struct config *config, struct span type)
{
    const struct handler *handler = config->handlers;
    while (handler && !span_is(type.size ? type : span_of("default"), handler->name))
        handler = handler->next;
    return handler;
}

static bool allows(const struct handler *handler, struct span sender)
{
    for (char *const *user = handler->allow; user && *user; user++)
        if (span_is(sender, *user))
            return true;
    return !handler->allow;
}

static bool has_nul(struct span text)
{
    return text.size && memchr(text.data, '\0', text.size);
}

const char *admission_refusal(const struct config *config, const struct delivery *delivery)
{
    const struct handler *handler = admission_find_handler(config, delivery->type);
    if (!delivery->is_readable)
        return "its properties are too large, or nested too deeply";
    if (!delivery->has_own_key)
        return "its routing key is not among [commands] keys";
    if (delivery->is_hold_or_cancel)
        return "it has a tarry-hold or tarry-cancel header, which this version cannot honour";
    if (!handler)
        return "no [command] section has its type";
    if (!allows(handler, delivery->sender))
        return "its user_id is not in allow";
    if (delivery->body_size > (uint64_t)config->max_message_bytes)
        return "its body is larger than max_message";
    if (delivery->has_deadline && delivery->deadline_ms < 0)
        return "its tarry-deadline is not a number of milliseconds";
    if (has_nul(delivery->id) || has_nul(delivery->key))
        return "its id or key has a NUL, which an environment variable cannot hold";
    return NULL;
}
