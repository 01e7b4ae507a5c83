#include "uplink/target_link.h"

#include "uplink/channel_numbers.h"

#include <stdlib.h>

struct express {
    struct channel channel;
    struct outbox *outbox;
    struct publisher *publisher;
};

void target_link_open(struct target_link *link, enum target target,
                      struct publisher_services services, const struct channel_plan *plan,
                      struct channel_memory memory)
{
    link->target = target;
    channel_open(&link->channel, services.connection, (uint16_t)(FIRST_PUBLISHER_CHANNEL + target),
                 plan, memory);
    services.channel = &link->channel;
    link->publisher = publisher_open(&services);
    outbox_start_connection(services.outbox, destination_longest_delay_ms(services.destination));
}

bool target_link_is_open(const struct target_link *link)
{
    return link->publisher != NULL;
}

static struct outbox *main_outbox(const struct target_link *link)
{
    return publisher_services(link->publisher)->outbox;
}

static void close_express(struct express *express)
{
    if (!express)
        return;
    publisher_close(express->publisher);
    outbox_close_express(express->outbox);
    free(express);
}

void target_link_close(struct target_link *link)
{
    if (!target_link_is_open(link))
        return;
    struct outbox *outbox = main_outbox(link);
    close_express(link->express);
    publisher_close(link->publisher);
    outbox_end_connection(outbox);
}

static void open_express(struct target_link *link)
{
    struct publisher_services services = *publisher_services(link->publisher);
    uint16_t number = (uint16_t)(FIRST_EXPRESS_CHANNEL + link->target);
    if (!connection_has_channel(services.connection, number))
        return;
    struct express *express = calloc(1, sizeof *express);
    if (!express)
        return;
    channel_open(&express->channel, services.connection, number, channel_plan(&link->channel),
                 *channel_memory(&link->channel));
    express->outbox = outbox_open_express(services.outbox);
    services.channel = &express->channel;
    services.outbox = express->outbox;
    if (express->outbox)
        express->publisher = publisher_open(&services);
    if (express->publisher)
        link->express = express;
    else
        close_express(express);
}

static bool has_express(const struct target_link *link)
{
    return TARRY_WITH_EXPRESS_CHANNEL && link->express;
}

bool target_link_take(struct target_link *link, const struct frame *frame)
{
    if (target_link_is_open(link) && frame->channel == link->channel.number)
        return publisher_take(link->publisher, frame);
    if (has_express(link) && frame->channel == link->express->channel.number)
        return publisher_take(link->express->publisher, frame);
    return false;
}

/* Once it has a lane in flight, the main channel cannot take the next message of that lane. */
static bool express_has_its_turn(const struct target_link *link)
{
    return publisher_is_in_large_body(link->publisher) || outbox_has_flights(link->express->outbox);
}

void target_link_pump_express(struct target_link *link, bool may_start)
{
    if (has_express(link))
        publisher_pump(link->express->publisher, may_start && express_has_its_turn(link));
}

/* More of the body would only stand in the way of the message that waits for the express channel.
 */
static bool body_has_to_wait(const struct target_link *link)
{
    return has_express(link) && channel_is_preparing(&link->express->channel) &&
           publisher_is_in_large_body(link->publisher) && outbox_has_high(main_outbox(link));
}

void target_link_pump(struct target_link *link, bool may_start)
{
    if (!target_link_is_open(link) || body_has_to_wait(link))
        return;
    publisher_pump(link->publisher, may_start);
    if (!TARRY_WITH_EXPRESS_CHANNEL || link->express ||
        !publisher_is_in_large_body(link->publisher))
        return;
    /* On a slow link it opens ahead of need, since that too has to wait behind the body. */
    if (connection_is_held_back(link->channel.connection, false) ||
        outbox_has_high(main_outbox(link))) {
        open_express(link);
        target_link_pump_express(link, may_start);
    }
}

void target_link_watch(const struct target_link *link, bool may_start, struct poller *poller)
{
    if (target_link_is_open(link) && !body_has_to_wait(link))
        publisher_watch(link->publisher, may_start, poller);
    if (has_express(link))
        publisher_watch(link->express->publisher, may_start && express_has_its_turn(link), poller);
}

bool target_link_awaits_answers(const struct target_link *link)
{
    return target_link_is_open(link) &&
           (outbox_has_any_flights(main_outbox(link)) || channel_is_preparing(&link->channel));
}
