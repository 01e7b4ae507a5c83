#include "office/permissions.h"

#include "amqp/table.h"
#include "uplink/channel_numbers.h"
#include "uplink/key_check.h"

/* A real consumer would take commands, and make the agent report a second device. The broker checks
 * the permission before the arguments, so this one gets a bad argument, and fails in either case.
 */
static void send_hopeless_consume(struct channel *channel, const char *queue)
{
    amqp_table_entry_t argument = table_text(span_of("x-priority"), span_of("tarry check"));
    amqp_basic_consume_t consume = {
        .queue = amqp_cstring_bytes(queue),
        .consumer_tag = amqp_cstring_bytes(""),
        .arguments = {.num_entries = 1, .entries = &argument},
    };
    channel_send(channel, AMQP_BASIC_CONSUME_METHOD, &consume);
}

bool permissions_try_command_queue(struct broker_client *client, const struct config *config,
                                   struct error *error)
{
    struct channel *channel = broker_client_channel(client, CLIENT_READER);
    send_hopeless_consume(channel, config->commands.queue);
    int64_t end_ms = broker_client_now_ms(client) + BROKER_CLIENT_PATIENCE_MS;
    struct frame frame = {0};
    while (frame.method != AMQP_BASIC_CONSUME_OK_METHOD) {
        if (broker_client_next(client, &frame, end_ms, error))
            continue;
        if (channel_error(channel) && error->kind == ERROR_UNAVAILABLE)
            return true;
        return FAIL_WITHIN(error, "cannot take commands from %s", config->commands.queue);
    }
    return true;
}

bool permissions_try_keys(struct broker_client *client, const struct config *config,
                          bool *is_complete, struct error *error)
{
    struct key_screen screen;
    struct key_check check = {0};
    key_screen_open(&screen, broker_client_connection(client));
    enum progress progress;
    while ((progress = key_check_step(&check, &screen, config, error)) == PROGRESS_WAITING) {
        struct frame frame;
        if (!broker_client_next_soon(client, &frame, error))
            break;
        if (frame.channel >= FIRST_PROBE_CHANNEL)
            key_screen_take(&screen, &frame);
    }
    key_screen_close(&screen);
    bool lacks_channels = connection_had_too_many_channels(broker_client_connection(client));
    *is_complete = !check.is_incomplete && !lacks_channels;
    return progress == PROGRESS_DONE || lacks_channels;
}

bool permissions_forbid_publishing(struct broker_client *client, const char *exchange,
                                   const char *key)
{
    struct error error;
    if (!broker_client_prepare_empty(client, CLIENT_READER, &error))
        return false;
    /* The transaction is never committed, so the broker checks the message, and routes nothing. */
    struct channel *channel = broker_client_channel(client, CLIENT_READER);
    amqp_basic_publish_t publish = {.exchange = amqp_cstring_bytes(exchange),
                                    .routing_key = amqp_cstring_bytes(key)};
    channel_send(channel, AMQP_TX_SELECT_METHOD, &(amqp_tx_select_t){0});
    channel_send(channel, AMQP_BASIC_PUBLISH_METHOD, &publish);
    channel_send_properties(channel, &(amqp_basic_properties_t){0}, 0);
    if (!broker_client_prepare_again(client, CLIENT_READER, &error))
        return error_is_denial(&error);
    channel_restart(channel, 0);
    broker_client_prepare_again(client, CLIENT_READER, &error);
    return false;
}
