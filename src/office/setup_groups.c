#include "office/setup_groups.h"

#include "fleet/group_bindings.h"
#include "office/name_table.h"
#include "platform/clock.h"
#include "uplink/envelope.h"

#include <string.h>

bool setup_groups_check(const struct config *device, struct error *error)
{
    if (device->commands.shared || device->destinations[TARGET_COMMANDS].type == EXCHANGE_FANOUT)
        return FAIL(error, ERROR_CONFIG,
                    "%s: groups need a queue for each device, and an exchange that routes by key",
                    device->path);
    if (strlen(device->commands.queue) + strlen(NEW_GROUPS_SUFFIX) > MESSAGE_MAX_NAME_BYTES)
        return FAIL(error, ERROR_BAD_DATA, "the id %.60s is too long for a device in groups",
                    device->id);
    return true;
}

/* It goes through the default exchange, which shows the device that it is an administrator's. */
static bool tell_device(struct broker_client *client, const struct config *device,
                        const char *groups, struct error *error)
{
    struct channel *channel = broker_client_channel(client, CLIENT_SENDER);
    struct message_id id = message_make_id();
    const struct message notice = {
        .id = span_of(id.text),
        .type = span_of(GROUPS_TYPE),
        .body = span_of(groups),
        .accepted = {.wall_ms = clock_wall_ms()},
    };
    const struct origin origin = broker_client_origin(client);
    const struct envelope envelope = {
        .origin = &origin,
        .exchange = "",
        .routing_key = span_of(device->commands.queue),
        .is_mandatory = true,
        .now = notice.accepted,
    };
    envelope_send(channel, &envelope, &notice);
    channel_send_whole_body(channel, notice.body);
    if (broker_client_await_confirm(client, notice.body.size, error))
        return true;
    if (error_is_denial(error))
        error->hint = "the login needs write permission on amq.default";
    return FAIL_WITHIN(error, "cannot tell %.60s its groups", device->id);
}

static void delete_exchange(const struct channel *channel, const struct name *name)
{
    channel_send(
        channel, AMQP_EXCHANGE_DELETE_METHOD,
        &(amqp_exchange_delete_t){.exchange = amqp_cstring_bytes(name->text), .nowait = true});
}

bool setup_groups_apply(struct broker_client *client, const struct config *device,
                        const char *groups, bool has_cancel_queue, struct error *error)
{
    /* The device hears of a new group before any of its commands can reach it. */
    if (!broker_client_prepare_empty(client, CLIENT_SENDER, error) ||
        !tell_device(client, device, groups, error))
        return false;

    /* One of the two exchanges is bound at each moment, so no command of a group is missed. */
    struct channel *channel = broker_client_channel(client, CLIENT_SENDER);
    struct name lasting = group_bindings_exchange(device, GROUPS_SUFFIX);
    struct name interim = group_bindings_exchange(device, NEW_GROUPS_SUFFIX);
    group_bindings_declare(device, groups, interim.text, has_cancel_queue,
                           channel_declarer(channel));
    delete_exchange(channel, &lasting);
    group_bindings_declare(device, groups, lasting.text, has_cancel_queue,
                           channel_declarer(channel));
    delete_exchange(channel, &interim);
    return broker_client_prepare_again(client, CLIENT_SENDER, error);
}

struct group_size {
    struct span name;
    size_t count;
    const struct listed_device *last; /* which may name the group twice */
};

void setup_groups_describe(const struct device_list *devices, struct buffer *out)
{
    struct name_table sizes = {.record_bytes = sizeof(struct group_size)};
    for (size_t i = 0; i < devices->count; i++) {
        const struct listed_device *device = &devices->items[i];
        for (struct span rest = span_of(device->groups); rest.size;) {
            struct group_size *size = name_table_add(&sizes, span_cut(&rest, '\n'));
            if (!size) {
                buffer_fail(out);
            } else if (size->last != device) {
                size->count++;
                size->last = device;
            }
        }
    }
    name_table_sort(&sizes);
    for (size_t i = 0; i < name_table_count(&sizes); i++) {
        const struct group_size *size = name_table_at(&sizes, i);
        buffer_printf(out, "group %.*s has %zu device%s\n", SPAN_ARGS(size->name), size->count,
                      size->count == 1 ? "" : "s");
    }
    name_table_free(&sizes);
}
