#include "uplink/router.h"

#include "delay/queues.h"
#include "delay/timing.h"

#include <stdio.h>

void router_open(struct router *router, struct channel *channel,
                 const struct destination *destination, struct origin origin,
                 struct wait_queues *wait_queues)
{
    *router = (struct router){
        .channel = channel,
        .destination = destination,
        .entry = destination_name(destination, ".in"),
        .origin = origin,
        .wait_queues = wait_queues,
    };
}

void router_forget_checks(struct router *router)
{
    router->checks = (struct ladder_checks){0};
}

void router_note_checks_passed(struct router *router)
{
    channel_note_matched(router->channel, &router->checks);
}

static unsigned send_to_wait_queue(struct router *router, struct envelope envelope,
                                   const struct message *message, int64_t wait_ms)
{
    unsigned place = wait_queues_add(router->wait_queues, router->channel, router->destination,
                                     message->key, wait_ms, envelope.now.uptime_ms);
    struct name exchange = queues_exchange_name(router->destination);
    envelope.exchange = exchange.text;
    envelope.routing_key = span_of(router->wait_queues->queues[place].name.text);
    envelope_send(router->channel, &envelope, message);
    return place;
}

static void send_to_ladder(struct router *router, struct envelope envelope,
                           const struct message *message, int64_t wait_ms)
{
    struct channel *channel = router->channel;
    struct ladder_route route = ladder_route(wait_ms);
    const struct ladder_checks *matched =
        channel_plan(channel)->may_declare ? &channel_memory(channel)->matched : NULL;
    ladder_check_route(router->destination, &route, matched, &router->checks,
                       channel_declarer(channel));
    envelope.exchange = router->entry.text;
    envelope.route = &route;
    envelope_send(channel, &envelope, message);
}

static int64_t wait_ms_of(const struct destination *destination, const struct message *message,
                          struct instant now)
{
    int64_t wait_ms = destination_scheme(destination) == SCHEME_QUEUES
                          ? queues_wait_ms(message, now)
                          : timing_broker_wait_ms(message, now);
    return destination_round_delay_ms(destination, wait_ms);
}

static bool takes_wait_queue(const struct destination *destination, int64_t wait_ms)
{
    return destination_scheme(destination) == SCHEME_QUEUES && wait_ms > 0;
}

static bool takes_ladder(const struct destination *destination, const struct message *message,
                         int64_t wait_ms)
{
    if (destination_scheme(destination) != SCHEME_LADDER)
        return false;
    if (wait_ms > 0)
        return true;
    if (!destination_parks(destination))
        return false;
    /* The history, and whoever sends a probe, watch the ladder's exit. */
    return !destination_takes_direct(destination) || message_is_for_history(message) ||
           span_is(message->type, PROBE_TYPE);
}

struct name router_exchange(const struct destination *destination, const struct message *message,
                            struct instant now)
{
    int64_t wait_ms = wait_ms_of(destination, message, now);
    if (takes_wait_queue(destination, wait_ms))
        return queues_exchange_name(destination);
    if (takes_ladder(destination, message, wait_ms))
        return destination_name(destination, ".in");
    struct name exchange;
    snprintf(exchange.text, sizeof exchange.text, "%s", destination->exchange);
    return exchange;
}

unsigned router_send(struct router *router, const struct message *message, struct instant now)
{
    const struct destination *destination = router->destination;
    int64_t wait_ms = wait_ms_of(destination, message, now);
    struct envelope envelope = {
        .origin = &router->origin,
        .exchange = destination->exchange,
        .routing_key = message->key,
        .is_mandatory = true,
        .now = now,
    };

    if (takes_wait_queue(destination, wait_ms))
        return send_to_wait_queue(router, envelope, message, wait_ms) + 1;
    if (takes_ladder(destination, message, wait_ms)) {
        send_to_ladder(router, envelope, message, wait_ms);
        return 0;
    }
    if (destination_scheme(destination) == SCHEME_PLUGIN) {
        envelope.plugin_delay_ms = wait_ms;
        /* The plugin routes later, so the broker would return every mandatory message. */
        envelope.is_mandatory = false;
    }
    envelope_send(router->channel, &envelope, message);
    return 0;
}

void router_send_one(struct channel *channel, const struct destination *destination,
                     struct origin origin, const struct message *message)
{
    struct wait_queues wait_queues;
    struct router router;
    wait_queues_reset(&wait_queues);
    router_open(&router, channel, destination, origin, &wait_queues);
    router_send(&router, message, message->accepted);
    channel_send_whole_body(channel, message->body);
}
