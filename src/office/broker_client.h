/* The connection of the commands that need no agent. It has two channels. Unlike the agent's,
 * its calls block until the broker has answered. All of them wait in one loop, which is
 * broker_client_wait(). */
#ifndef TARRY_OFFICE_BROKER_CLIENT_H
#define TARRY_OFFICE_BROKER_CLIENT_H

#include "amqp/channel.h"
#include "runtime/trouble_log.h"
#include "uplink/broker_access.h"

enum {
    BROKER_CLIENT_PATIENCE_MS = 30000,
};

enum client_channel {
    CLIENT_READER, /* declares, checks and consumes */
    CLIENT_SENDER, /* publishes, with confirms */
    CLIENT_CHANNEL_COUNT,
};

/* A client must not move once it is open. */
struct broker_client {
    struct broker_access access;
    const struct url *url; /* the one that was tried last */
    int64_t end_ms;        /* the uptime beyond which no call waits */
    struct channel channels[CLIENT_CHANNEL_COUNT];
    bool is_in_use[CLIENT_CHANNEL_COUNT];
    struct connection connection;
};

/* Tries each URL once. Call broker_client_close() whatever the result. */
bool broker_client_open(struct broker_client *client, const struct config *config,
                        const struct credentials *credentials, struct error *error);
/* The same, but neither this call nor a later one waits beyond the uptime `end_ms`. The failures of
 * all URLs but the last go to `trouble`. */
bool broker_client_open_until(struct broker_client *client, const struct config *config,
                              const struct credentials *credentials, int64_t end_ms,
                              struct trouble_log *trouble, struct error *error);
void broker_client_close(struct broker_client *client);
/* Returns the stage at which opening has failed, or CONNECT_LOGIN if it has not. */
enum connect_stage broker_client_stage(const struct broker_client *client);
struct origin broker_client_origin(const struct broker_client *client);
struct connection *broker_client_connection(struct broker_client *client);
int64_t broker_client_now_ms(const struct broker_client *client);

struct channel *broker_client_channel(struct broker_client *client, enum client_channel which);
/* Gives a channel a plan, and waits until it is ready. */
bool broker_client_prepare(struct broker_client *client, enum client_channel which,
                           struct channel_plan plan, struct channel_memory memory,
                           struct error *error);
/* The same, but a login that turns out not to be allowed to declare only checks. It declares only
 * if a check finds something missing. */
bool broker_client_prepare_to_use(struct broker_client *client, enum client_channel which,
                                  struct topology topology, struct error *error);
/* The same with a plan that makes and checks nothing. */
bool broker_client_prepare_empty(struct broker_client *client, enum client_channel which,
                                 struct error *error);
/* The same with the plan that it has. It shows that all that was sent on it has succeeded. */
bool broker_client_prepare_again(struct broker_client *client, enum client_channel which,
                                 struct error *error);
/* Leaves the channel alone until it is prepared again, so that its plan need not last. */
void broker_client_release(struct broker_client *client, enum client_channel which);

struct broker_event {
    struct frame frame;
    enum channel_event channel_event;
};

enum wait_result {
    WAIT_EVENT,
    WAIT_TIMED_OUT,
    WAIT_FAILED,
};

/* Waits for the next frame until the uptime `end_ms`, and lets its channel take it. It returns
 * WAIT_FAILED if the connection or a channel fails, or if the broker has an alarm. A channel that
 * fails is released. */
enum wait_result broker_client_wait(struct broker_client *client, struct broker_event *event,
                                    int64_t end_ms, struct error *error);
/* The same, but running out of time is a failure too. */
bool broker_client_next(struct broker_client *client, struct frame *frame, int64_t end_ms,
                        struct error *error);
/* The same, and it waits for BROKER_CLIENT_PATIENCE_MS. */
bool broker_client_next_soon(struct broker_client *client, struct frame *frame,
                             struct error *error);
/* Waits for the confirm of the one message that has been sent. */
bool broker_client_await_confirm(struct broker_client *client, size_t body_bytes,
                                 struct error *error);
/* Lets the time pass, and ignores the frames that come meanwhile. */
bool broker_client_pause(struct broker_client *client, int64_t duration_ms, struct error *error);
/* Asks, on the reader's channel, how many messages are ready in a queue. */
bool broker_client_count_messages(struct broker_client *client, const char *queue, uint32_t *count,
                                  struct error *error);

#endif
