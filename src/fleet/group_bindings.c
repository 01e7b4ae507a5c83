#include "fleet/group_bindings.h"

#include <stdio.h>

struct name group_bindings_exchange(const struct config *device, const char *suffix)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%s%s", device->commands.queue, suffix);
    return name;
}

void group_bindings_declare(const struct config *device, const char *groups, const char *exchange,
                            bool has_cancel_queue, struct declarer declarer)
{
    if (!*groups)
        return;
    struct name cancels = group_bindings_exchange(device, CANCEL_QUEUE_SUFFIX CANCEL_FILTER_SUFFIX);
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .name = exchange, .type = EXCHANGE_FANOUT);
    DECLARE(declarer, .kind = BIND_QUEUE, .name = device->commands.queue, .source = exchange);
    if (has_cancel_queue)
        DECLARE(declarer, .kind = BIND_EXCHANGE, .name = cancels.text, .source = exchange);
    for (struct span rest = span_of(groups); rest.size;) {
        struct span group = span_cut(&rest, '\n');
        struct name key;
        snprintf(key.text, sizeof key.text, "%.*s", SPAN_ARGS(group));
        DECLARE(declarer, .kind = BIND_EXCHANGE, .name = exchange,
                .source = device->destinations[TARGET_COMMANDS].exchange, .key = key.text);
    }
}
