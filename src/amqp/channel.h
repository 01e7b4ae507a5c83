/* An AMQP channel that makes sure of its topology before it is ready, and that opens again after
 * the broker has closed it.
 *
 * Declarations are sent without waiting for answers. The broker takes them in order, and after one
 * that fails it discards all that follows, messages too. A barrier is a request whose answer shows
 * that all before it has succeeded. A probe is a check that may find nothing, between two barriers.
 *
 * A whole ladder can take longer to declare than a slow link stays up. So there is a barrier after
 * every few declarations, called a checkpoint. The next connection only checks what came before the
 * last checkpoint that was answered, and declares the rest.
 *
 *   state             event                                  next state
 *   CLOSED            its pause is over                      DECLARING
 *   DECLARING         a declaration needs a probe            BEFORE_PROBE
 *   BEFORE_PROBE      the first barrier is answered          PROBING
 *   PROBING           the second barrier is answered         DECLARING
 *   DECLARING         all is sent, and then a barrier        FINISHING
 *   FINISHING         that barrier is answered               READY
 *   READY             a new plan, or channel_repair()        DECLARING
 *   READY             channel_restart()                      CLOSING
 *   CLOSING           channel.close-ok                       CLOSED
 *   CLOSING           channel.close                          CLOSED_BY_BOTH
 *   any other         channel.close                          CLOSED_BY_BROKER
 *   CLOSED_BY_BROKER  close-ok is sent                       CLOSED
 *   CLOSED_BY_BOTH    close-ok is sent                       CLOSING
 *   CLOSED_BY_BOTH    channel.close-ok                       CLOSED_BY_BROKER
 */
#ifndef TARRY_AMQP_CHANNEL_H
#define TARRY_AMQP_CHANNEL_H

#include "amqp/channel_memory.h"
#include "amqp/connection.h"
#include "delay/topology.h"
#include "runtime/backoff.h"

enum channel_state {
    CHANNEL_CLOSED,
    CHANNEL_DECLARING,
    CHANNEL_BEFORE_PROBE,
    CHANNEL_PROBING,
    CHANNEL_FINISHING,
    CHANNEL_READY,
    CHANNEL_CLOSING,
    CHANNEL_CLOSED_BY_BROKER,
    CHANNEL_CLOSED_BY_BOTH,
};

enum channel_event {
    CHANNEL_NO_EVENT,
    CHANNEL_FRAME,     /* the frame is for the owner */
    CHANNEL_REOPENING, /* the broker has closed it, and it goes on at once in another way */
    CHANNEL_FAILED,    /* the broker has closed it, and channel_error() says why */
};

/* What a channel is for. */
struct channel_plan {
    struct topology topology;
    bool may_declare;
    /* First declare the destination with tarry's settings, and use it as it is only if the broker
     * refuses that. Otherwise one that exists is used as it is from the start. */
    bool tries_own_settings;
    /* First check whether everything is there, and declare it only if something is missing. */
    bool surveys_first;
    bool confirms;
    uint16_t prefetch;       /* with 0, nothing that it consumes is acknowledged */
    bool configured_declare; /* [broker] declare, for the advice in errors */
};

struct channel {
    struct connection *connection;
    uint16_t number;
    struct channel_plan plan;
    struct channel_memory memory;
    enum channel_state state;

    unsigned steps_done; /* of the topology's declarations */
    unsigned checkpoints_answered;
    bool has_resumed;             /* from where an earlier connection stopped declaring */
    unsigned owner_barrier_count; /* of channel_send_barrier(), which are still unanswered */
    bool found_missing; /* the probe of the next step has found nothing, so that gets declared */
    bool own_settings_failed; /* the broker has refused tarry's settings */
    struct backoff reopen;
    struct error error; /* until it is ready again */
};

void channel_open(struct channel *channel, struct connection *connection, uint16_t number,
                  const struct channel_plan *plan, struct channel_memory memory);
/* Gets ready again with another plan. `confirms` takes effect when the channel next opens. */
void channel_change_plan(struct channel *channel, const struct channel_plan *plan,
                         struct channel_memory memory);
/* Declares everything again, if it may. */
void channel_repair(struct channel *channel);
/* Adds to the memory's `matched`, once the broker has taken the declarations of those queues. */
void channel_note_matched(struct channel *channel, const struct ladder_checks *checks);
/* Closes a channel that is ready, and opens it again with this prefetch. The broker takes back all
 * that it has delivered on it. */
void channel_restart(struct channel *channel, uint16_t prefetch);
/* Ends the pause after a failure, and makes the next one the shortest. */
void channel_reset_pause(struct channel *channel);
/* Replaces the pause after a failure with one of at most a second. */
void channel_pause_briefly(struct channel *channel);

/* Sends what is due. Never call it in the middle of a message on this channel. */
void channel_pump(struct channel *channel);
enum channel_event channel_take(struct channel *channel, const struct frame *frame);
void channel_watch(const struct channel *channel, struct poller *poller);

const struct channel_plan *channel_plan(const struct channel *channel);
const struct channel_memory *channel_memory(const struct channel *channel);
bool channel_is_ready(const struct channel *channel);
bool channel_is_preparing(const struct channel *channel);
/* Returns the last failure until the channel is ready again, and otherwise NULL. */
const struct error *channel_error(const struct channel *channel);
/* Whether it has failed so often in a row that its pauses can be longer than `pause_ms`. */
bool channel_keeps_failing(const struct channel *channel, int64_t pause_ms);

void channel_send(const struct channel *channel, amqp_method_number_t method, void *fields);
void channel_send_consume(const struct channel *channel, const char *queue);
void channel_send_ack(const struct channel *channel, uint64_t tag);
void channel_send_properties(const struct channel *channel, amqp_basic_properties_t *properties,
                             uint64_t body_size);
void channel_send_body(const struct channel *channel, struct span part);
/* Sends it in as many parts as it takes. */
void channel_send_whole_body(const struct channel *channel, struct span body);
void channel_send_barrier(struct channel *channel);
#define CHANNEL_BARRIER_ANSWER AMQP_BASIC_QOS_OK_METHOD
/* Returns a declarer that sends each declaration at once. It leaves out the checks that the login
 * may not make. The owner may ignore any answer but a failure. */
struct declarer channel_declarer(struct channel *channel);

#endif
