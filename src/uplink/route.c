#include "uplink/route.h"

#include "delay/queues.h"
#include "delay/timing.h"
#include "uplink/envelope.h"

unsigned route_message(struct channel *channel, struct ladder_checks *checks, struct batch *batch,
                       const struct message *message, struct instant now)
{
    const struct destination *destination = channel->topology.destination;
    int64_t wait_ms = destination->scheme == SCHEME_QUEUES ? queues_wait_ms(message, now)
                                                           : timing_broker_wait_ms(message, now);
    wait_ms = destination_round_delay_ms(destination, wait_ms);
    struct envelope envelope = {destination->exchange, message->key, .now = now};
    struct name entry;
    struct ladder_route route;
    unsigned label = 0;

    if (destination->scheme == SCHEME_PLUGIN) {
        envelope.plugin_delay_ms = wait_ms;
    } else if (destination->scheme == SCHEME_QUEUES && wait_ms > 0) {
        label = batch_add(batch, channel, message->key, wait_ms) + 1;
        entry = queues_exchange_name(destination);
        envelope.exchange = entry.text;
        envelope.routing_key = span_of(batch->queues[label - 1].name.text);
    } else if (wait_ms > 0 || destination_parks(destination)) {
        route = ladder_route(wait_ms);
        ladder_check_route(destination, &route, channel->may_declare, checks,
                           channel_declarer(channel));
        entry = destination_name(destination, ".in");
        envelope.exchange = entry.text;
        envelope.route = &route;
    }
    envelope_send(channel, &envelope, message);
    return label;
}
