/* The scheme `queues`, which declares one queue for each pair of routing key and delay. The broker
 * deletes such a queue once it is no longer used. See docs/delays.md. */
#ifndef TARRY_DELAY_QUEUES_H
#define TARRY_DELAY_QUEUES_H

#include "delay/declaration.h"
#include "message/message.h"

/* Returns the TTL of the queue that the message should wait in, or 0 if it need not wait. The TTL
 * is never less than what remains of the delay. */
int64_t queues_wait_ms(const struct message *message, struct instant now);
/* Returns how long after its last declaration such a queue is deleted, with all its messages. */
int64_t queues_lifetime_ms(int64_t wait_ms);

size_t queues_max_key_bytes(const struct destination *destination);
struct name queues_exchange_name(const struct destination *destination);
struct name queues_queue_name(const struct destination *destination, struct span key,
                              int64_t wait_ms);

void queues_declare_exchanges(const struct destination *destination, struct declarer declarer);
void queues_declare_queue(const struct destination *destination, struct span key, int64_t wait_ms,
                          struct declarer declarer);

#endif
