/* The scheme `queues`: one expiring queue for each key and delay. See docs/delays.md. */
#ifndef TARRY_DELAY_QUEUES_H
#define TARRY_DELAY_QUEUES_H

#include "delay/declaration.h"
#include "message/message.h"

/* The TTL of the queue to use: 0 for none, and never less than what remains of the delay. */
int64_t queues_wait_ms(const struct message *message, struct instant now);
/* How long after its last declaration such a queue is deleted, with all that is in it. */
int64_t queues_lifetime_ms(int64_t wait_ms);

size_t queues_max_key_bytes(const struct destination *destination);
struct name queues_exchange_name(const struct destination *destination);
struct name queues_queue_name(const struct destination *destination, struct span key,
                              int64_t wait_ms);

void queues_declare_exchanges(const struct destination *destination, struct declarer declarer);
void queues_declare_queue(const struct destination *destination, struct span key, int64_t wait_ms,
                          struct declarer declarer);

#endif
