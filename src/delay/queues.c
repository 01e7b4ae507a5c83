#include "delay/queues.h"

#include "delay/timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Rounds a wait up, so that late messages share few queues. The result is in whole seconds, with 8
 * steps to each doubling, so it is at most 1 s or one eighth too long. */
static int64_t round_to_common_wait(int64_t remaining_ms)
{
    int64_t step_ms = 1000;
    while (remaining_ms > 16 * step_ms)
        step_ms *= 2;
    return timing_round_up_ms(remaining_ms, step_ms);
}

int64_t queues_wait_ms(const struct message *message, struct instant now)
{
    if (message->is_held)
        return 0;
    int64_t remaining_ms = timing_remaining_ms(message, now);
    int64_t elapsed_ms = timing_elapsed_ms(message->accepted, now);
    bool fresh = elapsed_ms < 1000;
    if (fresh && !message->at_ms)
        return message->delay_ms;
    if (remaining_ms <= 0)
        return 0;
    if (fresh)
        return timing_round_up_ms(remaining_ms, 1000);

    int64_t wait_ms = round_to_common_wait(remaining_ms);
    int64_t whole_ms =
        message->at_ms ? timing_round_up_ms(remaining_ms + elapsed_ms, 1000) : message->delay_ms;
    if (whole_ms > MESSAGE_MAX_DELAY_MS)
        whole_ms = MESSAGE_MAX_DELAY_MS;
    /* Up to 16 s, a step is 1 s, and the whole delay would make a queue for a trifling gain. */
    return wait_ms > 16000 && whole_ms < wait_ms ? whole_ms : wait_ms;
}

int64_t queues_lifetime_ms(int64_t wait_ms)
{
    int64_t lifetime_ms = wait_ms + wait_ms / 10 + 1000;
    return lifetime_ms < MESSAGE_MAX_DELAY_MS ? lifetime_ms : MESSAGE_MAX_DELAY_MS;
}

size_t queues_max_key_bytes(const struct destination *destination)
{
    struct name longest = queues_queue_name(destination, span_of(""), MESSAGE_MAX_DELAY_MS);
    return MESSAGE_MAX_NAME_BYTES - strlen(longest.text);
}

struct name queues_exchange_name(const struct destination *destination)
{
    return destination_name(destination, "-exchange");
}

struct name queues_queue_name(const struct destination *destination, struct span key,
                              int64_t wait_ms)
{
    return destination_name(destination, "-waiting-queue-%.*s-%" PRId64, SPAN_ARGS(key), wait_ms);
}

void queues_declare_exchanges(const struct destination *destination, struct declarer declarer)
{
    struct name exchange = queues_exchange_name(destination);
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .mode = DECLARE_IF_MISSING,
            .name = destination->exchange, .type = destination->type);
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .mode = DECLARE_IF_MISSING, .name = exchange.text,
            .type = EXCHANGE_DIRECT);
}

void queues_declare_queue(const struct destination *destination, struct span key, int64_t wait_ms,
                          struct declarer declarer)
{
    struct name exchange = queues_exchange_name(destination);
    struct name queue = queues_queue_name(destination, key, wait_ms);
    struct name key_text;
    snprintf(key_text.text, sizeof key_text.text, "%.*s", SPAN_ARGS(key));
    /* The queue is classic, whatever the virtual host's default is, because declaring a quorum
     * queue again does not renew its x-expires. */
    DECLARE(declarer, .kind = DECLARE_QUEUE, .name = queue.text, .is_answered = true,
            .arguments = {{.name = "x-queue-type", .text = "classic"},
                          {.name = "x-message-ttl", .number = wait_ms},
                          {.name = "x-dead-letter-exchange", .text = destination->exchange},
                          {.name = "x-dead-letter-routing-key", .text = key_text.text},
                          {.name = "x-expires", .number = queues_lifetime_ms(wait_ms)}});
    DECLARE(declarer, .kind = BIND_QUEUE, .name = queue.text, .source = exchange.text,
            .key = queue.text);
}
