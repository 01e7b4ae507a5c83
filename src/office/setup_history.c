#include "office/setup_history.h"

#include "fleet/history_topology.h"
#include "runtime/report.h"

static bool declare(struct broker_client *client, const struct config *shared,
                    void (*walk)(const struct config *config, struct declarer declarer),
                    struct error *error)
{
    if (!broker_client_prepare_empty(client, CLIENT_READER, error))
        return false;
    walk(shared, channel_declarer(broker_client_channel(client, CLIENT_READER)));
    return broker_client_prepare_again(client, CLIENT_READER, error);
}

static bool exists(struct broker_client *client, const struct name *stream)
{
    struct error unused;
    uint32_t count;
    return broker_client_prepare_empty(client, CLIENT_READER, &unused) &&
           broker_client_count_messages(client, stream->text, &count, &unused);
}

bool setup_history_declare(struct broker_client *client, const struct config *shared,
                           struct buffer *out)
{
    struct name stream = history_name(shared);
    struct error error;
    bool is_as_configured = declare(client, shared, history_declare_stream, &error);
    if ((!is_as_configured && !exists(client, &stream)) ||
        !declare(client, shared, history_declare_routes, &error)) {
        report("warning: cannot make the history %s, which tarry fleet and tarry results read: %s",
               stream.text, error.text);
        return false;
    }
    buffer_printf(out, "history %s is ready\n", stream.text);
    if (!is_as_configured)
        buffer_add_text(out, "  It was there already with other limits, and keeps those.\n");
    return true;
}
