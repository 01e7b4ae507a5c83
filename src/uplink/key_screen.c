#include "uplink/key_screen.h"

#include "base/binary.h"
#include "uplink/channel_numbers.h"

#include <stdlib.h>

enum {
    PROBES_IN_A_GROUP = LOGIN_MAX_CHANNELS + 1 - FIRST_PROBE_CHANNEL,
    /* Someone may change the permissions. */
    VERDICTS_LAST_MS = 10000,
};

struct probe {
    uint32_t checksum; /* of the exchange and the key */
    enum key_verdict verdict;
};

struct probe_group {
    unsigned count;
    struct probe probes[PROBES_IN_A_GROUP]; /* in the order of their channels */
};

struct probe_groups {
    struct probe_group latest;
    struct probe_group earlier;
};

void key_screen_open(struct key_screen *screen, struct connection *connection)
{
    *screen = (struct key_screen){.connection = connection};
}

void key_screen_close(struct key_screen *screen)
{
    free(screen->groups);
}

bool key_screen_is_busy(const struct key_screen *screen)
{
    return screen->unanswered_count > 0;
}

static bool has_verdicts(const struct key_screen *screen)
{
    return key_screen_is_busy(screen) ||
           connection_now_ms(screen->connection) < screen->valid_until_ms;
}

static uint32_t checksum_of(const char *exchange, struct span key)
{
    return binary_crc32(binary_crc32(0, span_of(exchange)), key);
}

static enum key_verdict find_verdict(const struct probe_group *group, uint32_t checksum)
{
    for (unsigned i = 0; i < group->count; i++)
        if (group->probes[i].checksum == checksum)
            return group->probes[i].verdict;
    return KEY_UNKNOWN;
}

enum key_verdict key_screen_verdict(const struct key_screen *screen, const char *exchange,
                                    struct span key)
{
    if (!has_verdicts(screen))
        return KEY_UNKNOWN;
    uint32_t checksum = checksum_of(exchange, key);
    enum key_verdict verdict = find_verdict(&screen->groups->latest, checksum);
    return verdict != KEY_UNKNOWN ? verdict : find_verdict(&screen->groups->earlier, checksum);
}

bool key_screen_start_group(struct key_screen *screen)
{
    if (!screen->groups)
        screen->groups = calloc(1, sizeof *screen->groups);
    if (!screen->groups)
        return false;
    if (!has_verdicts(screen))
        screen->groups->latest.count = 0;
    screen->groups->earlier = screen->groups->latest;
    screen->groups->latest.count = 0;
    return true;
}

static void send_probe(struct connection *connection, uint16_t channel, const char *exchange,
                       struct span key)
{
    amqp_channel_open_t open = {.out_of_band = amqp_cstring_bytes("")};
    amqp_basic_publish_t publish = {.exchange = amqp_cstring_bytes(exchange),
                                    .routing_key = amqp_from_span(key)};
    amqp_basic_properties_t no_properties = {0};
    const amqp_frame_t header = {
        .frame_type = AMQP_FRAME_HEADER,
        .channel = channel,
        .payload.properties = {.class_id = AMQP_BASIC_CLASS, .decoded = &no_properties},
    };
    amqp_channel_close_t close = {.reply_code = AMQP_REPLY_SUCCESS,
                                  .reply_text = amqp_cstring_bytes("")};
    connection_send(connection, channel, AMQP_CHANNEL_OPEN_METHOD, &open);
    connection_send(connection, channel, AMQP_TX_SELECT_METHOD, &(amqp_tx_select_t){0});
    connection_send(connection, channel, AMQP_BASIC_PUBLISH_METHOD, &publish);
    connection_send_frame(connection, &header);
    connection_send(connection, channel, AMQP_CHANNEL_CLOSE_METHOD, &close);
}

bool key_screen_probe(struct key_screen *screen, const char *exchange, struct span key)
{
    if (key_screen_verdict(screen, exchange, key) != KEY_UNKNOWN)
        return true;
    struct probe_group *group = &screen->groups->latest;
    uint16_t channel = (uint16_t)(FIRST_PROBE_CHANNEL + group->count);
    if (!connection_has_channel(screen->connection, channel) ||
        !connection_has_room(screen->connection))
        return false;
    send_probe(screen->connection, channel, exchange, key);
    group->probes[group->count++] =
        (struct probe){.checksum = checksum_of(exchange, key), .verdict = KEY_BEING_PROBED};
    screen->unanswered_count++;
    return true;
}

void key_screen_take(struct key_screen *screen, const struct frame *frame)
{
    unsigned place = (unsigned)(frame->channel - FIRST_PROBE_CHANNEL);
    if (!key_screen_is_busy(screen) || place >= screen->groups->latest.count)
        return;
    struct probe *probe = &screen->groups->latest.probes[place];
    if (frame->method == AMQP_CHANNEL_CLOSE_METHOD) {
        const amqp_channel_close_t *close = frame->fields;
        if (close->reply_code == AMQP_ACCESS_REFUSED)
            probe->verdict = KEY_FORBIDDEN;
        connection_send(screen->connection, frame->channel, AMQP_CHANNEL_CLOSE_OK_METHOD,
                        &(amqp_channel_close_ok_t){0});
    } else if (frame->method == AMQP_CHANNEL_CLOSE_OK_METHOD) {
        /* The broker answers the probe's close even after it has closed the channel itself. */
        if (probe->verdict == KEY_BEING_PROBED)
            probe->verdict = KEY_ALLOWED;
        screen->unanswered_count--;
        screen->valid_until_ms = connection_now_ms(screen->connection) + VERDICTS_LAST_MS;
    }
}
