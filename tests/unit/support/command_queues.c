/* The broker's command queue and cancel queue, for tests that leave the uplink out. */
#include "support/command_rig.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"

#include <stdio.h>

struct queue {
    struct consumer_callbacks callbacks;
    struct subscription *subscription;
    struct queued *items;
    unsigned count;
};

static struct queue command_queue(void)
{
    return (struct queue){.callbacks = commands.callbacks,
                          .subscription = &commands.subscription,
                          .items = commands.queue,
                          .count = commands.queued_count};
}

static struct queue cancel_queue(void)
{
    return (struct queue){.callbacks = command_service_cancel_callbacks(&commands.service),
                          .subscription = &commands.copy_subscription,
                          .items = commands.copies,
                          .count = commands.copy_count};
}

static bool is_ready(const struct queued *queued)
{
    return !queued->is_acknowledged && !queued->is_out && !queued->is_with_lost_connection;
}

static uint32_t count_ready(struct queue queue)
{
    uint32_t count = 0;
    for (unsigned i = queue.subscription->first_open; i < queue.count; i++)
        count += is_ready(&queue.items[i]);
    return count;
}

static void take_back(struct queue queue)
{
    for (unsigned i = queue.subscription->first_open; i < queue.count; i++)
        queue.items[i].is_out = false;
    *queue.subscription = (struct subscription){.first_open = queue.subscription->first_open};
}

static void close_channel(struct queue queue)
{
    take_back(queue);
    queue.callbacks.end_subscription(queue.callbacks.owner);
}

void command_rig_take_back(void)
{
    take_back(command_queue());
    take_back(cancel_queue());
}

void command_rig_hang_up(void)
{
    close_channel(command_queue());
    close_channel(cancel_queue());
}

void command_rig_lose_connection(void)
{
    for (struct queued *queued = commands.queue; queued < commands.queue + commands.queued_count;
         queued++)
        queued->is_with_lost_connection |= queued->is_out && !queued->is_acknowledged;
    command_rig_hang_up();
}

void command_rig_notice_loss(void)
{
    for (unsigned i = 0; i < commands.queued_count; i++)
        commands.queue[i].is_with_lost_connection = false;
}

void command_rig_take_ack(struct queued *queued)
{
    struct order *order = &commands.orders[queued->number];
    queued->is_acknowledged = true;
    order->is_cancelled |= queued->is_cancel && !order->starts;
}

static void take_acks(struct queue queue)
{
    struct subscription *subscription = queue.subscription;
    uint64_t tag;
    while (queue.callbacks.take_acks(queue.callbacks.owner, &tag, 1) && !disk.is_off) {
        command_rig_take_ack(&queue.items[tag - 1]);
        subscription->unacknowledged_count--;
    }
    while (subscription->first_open < queue.count &&
           queue.items[subscription->first_open].is_acknowledged)
        subscription->first_open++;
}

static void pump(struct queue queue)
{
    struct subscription *subscription = queue.subscription;
    struct consumer_requests requests = queue.callbacks.requests(queue.callbacks.owner);
    take_acks(queue);
    if (requests.wants_redelivery) {
        close_channel(queue);
    } else if (subscription->is_active) {
        subscription->is_active = requests.prefetch == subscription->prefetch;
    } else if (requests.prefetch || requests.wants_counts) {
        subscription->is_active = requests.prefetch > 0;
        subscription->prefetch = requests.prefetch;
        queue.callbacks.take_count(queue.callbacks.owner, count_ready(queue));
    }
}

void command_rig_pump(void)
{
    if (rig.config.commands.cancel_queue)
        pump(cancel_queue());
    pump(command_queue());
}

static void deliver(struct queue queue, struct queued *queued)
{
    const struct consumer_callbacks *callbacks = &queue.callbacks;
    const struct order *order = &commands.orders[queued->number];
    struct span body = command_rig_body(queued);
    /* As long as a UUID. */
    char id[40];
    snprintf(id, sizeof id, "%036u", queued->number);
    const struct delivery delivery = {
        .tag = (uint64_t)(queued - queue.items) + 1,
        .is_redelivered = queued->was_delivered,
        .is_readable = true,
        .has_own_key = true,
        .id = span_of(id),
        .type = span_of(command_rig_type(queued)),
        .sender = span_of("office"),
        .body_size = body.size,
        .is_cancel = queued->is_cancel,
        .cancels = span_of(id),
        .remember_ms = commands.remember_ms ? commands.remember_ms : DELIVERY_ABSENT,
        .hold = order->due_ms != 0,
        .due_ms = order->due_ms,
        .deadline_ms = DELIVERY_ABSENT,
    };
    queued->is_out = queued->was_delivered = true;
    queued->turn = ++commands.last_turn;
    queue.subscription->unacknowledged_count++;
    callbacks->begin_delivery(callbacks->owner, &delivery);
    callbacks->add_body(callbacks->owner, body);
    callbacks->end_delivery(callbacks->owner);
}

/* A quorum queue delivers what it has taken back first, in the order of the last deliveries. */
static struct queued *next_ready(struct queue queue)
{
    struct queued *next = NULL;
    for (unsigned i = queue.subscription->first_open; i < queue.count; i++) {
        struct queued *queued = &queue.items[i];
        if (!is_ready(queued))
            continue;
        if (!queued->turn)
            return next ? next : queued;
        if (!next || queued->turn < next->turn)
            next = queued;
    }
    return next;
}

/* Returns how many it has delivered. */
static unsigned deliver_some(struct queue queue, unsigned most)
{
    const struct subscription *subscription = queue.subscription;
    unsigned count = 0;
    for (; count < most && subscription->is_active &&
           subscription->unacknowledged_count < subscription->prefetch;
         count++) {
        struct queued *queued = next_ready(queue);
        if (!queued)
            break;
        deliver(queue, queued);
    }
    return count;
}

void command_rig_deliver(unsigned most)
{
    command_rig_pump();
    /* Either queue may be ahead of the other. */
    bool has_copies_first = chance(2);
    if (has_copies_first)
        deliver_some(cancel_queue(), most);
    commands.delivery_count += deliver_some(command_queue(), most);
    if (!has_copies_first)
        deliver_some(cancel_queue(), most);
}
