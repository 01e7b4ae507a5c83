/* An AMQP channel that makes sure of its topology before it is ready, and opens again after the
 * broker has closed it. Declarations are sent without waiting for answers: the broker takes them
 * in order, and after one that fails it discards all that follows, messages too. */
#ifndef TARRY_AMQP_CHANNEL_H
#define TARRY_AMQP_CHANNEL_H

#include "amqp/channel_memory.h"
#include "amqp/connection.h"
#include "delay/topology.h"
#include "runtime/backoff.h"

enum channel_state {
    CHANNEL_CLOSED,
    CHANNEL_PREPARING,
    CHANNEL_READY,
};

enum channel_event {
    CHANNEL_NO_EVENT,
    CHANNEL_FRAME, /* for the owner */
    CHANNEL_LOST,  /* `close_code` and `error` say why */
};

struct channel {
    struct connection *connection;
    uint16_t number;
    struct topology topology;
    bool may_declare;
    bool insists; /* first tries its own settings on what may exist with others */
    bool confirms;
    uint16_t prefetch;
    struct channel_memory memory;

    enum channel_state state;
    size_t steps_done;
    bool has_given_way; /* insisting has failed */
    bool is_probing;
    bool found_missing;
    bool owes_close_ok;
    bool awaits_close_ok;
    unsigned barriers_due;
    struct backoff reopen;
    uint16_t close_code;
    struct error error; /* until it is ready again */
};

/* Sends what is due. Never call it in the middle of a message on this channel. */
void channel_pump(struct channel *channel);
enum channel_event channel_take(struct channel *channel, const struct frame *frame);
void channel_watch(const struct channel *channel, struct poller *poller);
/* Whether its first attempt to get ready is over, one way or the other. */
bool channel_has_settled(const struct channel *channel);
/* For a topology that has changed. */
void channel_prepare_again(struct channel *channel);
/* Declares everything again, if it may. */
void channel_repair(struct channel *channel);
/* Closes a channel that is ready, and opens it again. The broker takes back what it delivered. */
void channel_restart(struct channel *channel);

void channel_send(const struct channel *channel, amqp_method_number_t method, void *fields);
/* With `prefetch` 0 nothing is acknowledged. */
void channel_send_consume(const struct channel *channel, const char *queue);
void channel_send_body(const struct channel *channel, struct span part);
/* Sends each declaration at once, but for a check that the login may not make. The owner may
 * ignore any answer but a failure. */
struct declarer channel_declarer(struct channel *channel);
/* Asks for an answer that comes after the broker has dealt with all that was sent before. */
void channel_send_barrier(const struct channel *channel);
#define CHANNEL_BARRIER_ANSWER AMQP_BASIC_QOS_OK_METHOD

#endif
