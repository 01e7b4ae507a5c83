/* One AMQP connection: its login, heartbeats and closing. It is handed its transport and its clock.
 *
 * Only connection_close() waits. The first failure is kept, and makes all later calls do nothing,
 * so the owner looks at connection_error() once in each turn.
 *
 *   state       event                                           next state
 *   DIALLING    the transport is open                           LOGGING_IN
 *   DIALLING,   a failure other than a refused login, and the   DIALLING
 *   LOGGING_IN  host has another address
 *   LOGGING_IN  connection.open-ok                              OPEN
 *   OPEN        connection_close()                              CLOSING
 *   CLOSING     connection.close-ok                             CLOSED
 */
#ifndef TARRY_AMQP_CONNECTION_H
#define TARRY_AMQP_CONNECTION_H

#include "amqp/frames.h"
#include "amqp/link_gauge.h"
#include "amqp/login.h"
#include "amqp/output.h"
#include "net/transport.h"
#include "runtime/clock_source.h"

enum connection_state {
    CONNECTION_DIALLING,
    CONNECTION_LOGGING_IN,
    CONNECTION_OPEN,
    CONNECTION_CLOSING,
    CONNECTION_CLOSED,
};

/* A connection must not move once it has started. */
struct connection {
    struct transport *transport;
    const struct clock_source *clock;
    struct login login;
    enum connection_state state;
    struct error error;
    char blocked[64]; /* why the broker takes no messages for now, or empty */

    /* Of the address that came furthest, among those that have failed. */
    enum connect_stage furthest_stage;
    struct error furthest_error;
    bool was_refused;

    int64_t setup_started_ms; /* when the name lookup began, or else the TCP connection was made */
    int64_t opened_ms;
    int64_t last_heard_ms;
    int64_t last_sent_ms;
    unsigned reads_this_turn;
    bool has_more_to_read;
    bool is_in_frame;

    uint16_t last_channel; /* that may be opened */
    bool had_too_many_channels;

    uint64_t received_bytes;
    uint64_t written_bytes;
    uint64_t answered_bytes; /* what had been written when the broker last owed no answer */
    uint64_t allowed_bytes;  /* what may have been written before its allowance is used up */
    uint16_t gauge_channel;  /* 0 unless it measures the link */
    bool has_opened_gauge_channel;
    struct link_gauge gauge;

    struct output output;
    struct frames frames;
};

/* Takes over the transport, which may be NULL for want of memory. The texts of `login` must outlive
 * the connection. Call connection_free() in any case. */
void connection_start(struct connection *connection, struct transport *transport,
                      const struct clock_source *clock, const struct login *login);
void connection_free(struct connection *connection);
/* Hands over the transport, still open, so that the broker goes on counting the connection. Only
 * connection_free() may follow. */
struct transport *connection_abandon(struct connection *connection);
/* Says goodbye, and waits a moment for the answer. */
void connection_close(struct connection *connection);
/* Ends it because the owner has given up on the broker. */
void connection_fail(struct connection *connection, const struct error *error);

bool connection_is_open(const struct connection *connection);
bool connection_has_logged_in(const struct connection *connection);
/* Returns the first failure, or NULL. */
const struct error *connection_error(const struct connection *connection);
/* Returns why the broker takes no messages for now, or NULL. */
const char *connection_blocked_reason(const struct connection *connection);
/* Whether the broker has answered its goodbye. */
bool connection_is_closed(const struct connection *connection);
/* Returns how far the best of its addresses came, if it has failed before the login. */
enum connect_stage connection_furthest_stage(const struct connection *connection);
/* Whether it has failed because the login or a certificate was refused. */
bool connection_was_refused(const struct connection *connection);
/* Call it only while the connection is open. */
const struct certificate_ends *connection_certificate_ends(const struct connection *connection);
/* Returns the time from the login to the last bytes from the broker, or 0 before the login. */
int64_t connection_lasted_ms(const struct connection *connection);
/* Counts the bytes that are known to have crossed the link, in both directions. */
uint64_t connection_carried_bytes(const struct connection *connection);
/* Whether bytes have come since the last whole frame. A TLS record is of no use until it is whole.
 */
bool connection_is_in_frame(const struct connection *connection);
/* Counts the bytes that may still be on their way, if there are no marks to say so. */
uint64_t connection_unmeasured_bytes(const struct connection *connection);
int64_t connection_now_ms(const struct connection *connection);

/* Call it before the login, if the broker is known to allow only a few channels. */
void connection_limit_channels(struct connection *connection, uint16_t last_channel);
bool connection_has_channel(const struct connection *connection, uint16_t channel);
/* Whether the broker has closed it because it had opened too many. */
bool connection_had_too_many_channels(const struct connection *connection);

/* A turn of the loop reads until this returns false, sends what it has, and then flushes. */
bool connection_read(struct connection *connection, struct frame *frame);
void connection_send(struct connection *connection, uint16_t channel, amqp_method_number_t method,
                     void *fields);
void connection_send_frame(struct connection *connection, const amqp_frame_t *frame);
void connection_flush(struct connection *connection);
void connection_watch(const struct connection *connection, struct poller *poller);

/* A connection is congested while the network does not keep up. Whoever has much to send stops
 * until it has room again. connection_has_room() first writes what it can. */
bool connection_is_congested(const struct connection *connection);
bool connection_has_room(struct connection *connection);
/* For an owner that reads nothing while the connection is congested. */
void connection_watch_for_room(const struct connection *connection, struct poller *poller);

/* Has the transport count its bytes on the wire. */
void connection_update_tally(struct connection *connection);
/* Allows so many more bytes to be written, or any number with UINT64_MAX. It is up to whoever
 * starts a message to ask whether some are left. */
void connection_allow(struct connection *connection, uint64_t size_bytes);
bool connection_has_allowance(const struct connection *connection);

/* From now on it measures the link, with marks on this channel. See amqp/link_gauge.h. */
void connection_use_gauge(struct connection *connection, uint16_t channel);
/* Messages and declarations are held back while the connection is congested, and also while the
 * gauge's window is full. Ask connection_may_send() before each, since it sends the marks. */
bool connection_is_held_back(const struct connection *connection, bool is_urgent);
bool connection_may_send(struct connection *connection, bool is_urgent);
/* Call it before the first part of each body. */
void connection_expect_body(struct connection *connection, size_t size_bytes);
/* Returns how much of a body to send at once. */
size_t connection_body_part_bytes(const struct connection *connection);
/* Call it at the end of a turn in which the broker owes no answer. */
void connection_rest_gauge(struct connection *connection);

#endif
