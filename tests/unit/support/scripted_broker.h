/* A broker in RAM, behind the transport that the AMQP code is handed. It speaks AMQP byte by byte,
 * and a test decides when and how it answers. It reports each breach of the protocol to
 * rig_require(). Its command queue is that of support/command_rig.h.
 *
 * It keeps a message only from the moment in which it confirms it, which is the worst that a real
 * broker may do. */
#ifndef TARRY_TESTS_SCRIPTED_BROKER_H
#define TARRY_TESTS_SCRIPTED_BROKER_H

#include "net/credentials.h"
#include "net/transport.h"
#include "support/slow_wire.h"
#include "support/wire.h"

enum {
    BROKER_NODES = 2, /* a URL's port is its node's number */
    BROKER_CHANNELS = 56,
    BROKER_MAX_UNCONFIRMED = 600,
    BROKER_MAX_NAMES = 400,
    BROKER_MAX_DELIVERIES = 4096,
};

enum node_state {
    NODE_UP,
    NODE_DOWN,
    NODE_SILENT,   /* it takes a connection, and sends nothing */
    NODE_ISOLATED, /* it answers all but publishes */
    NODE_REFUSING, /* it refuses the login */
};

enum verdict {
    VERDICT_CONFIRM,
    VERDICT_NACK,
    VERDICT_RETURN,
    VERDICT_CLOSE, /* for a reason other than its key */
};

struct publication {
    uint64_t tag;
    enum verdict verdict;
    char exchange[64];
    char key[128];
    struct buffer header;
    struct buffer body;
    int64_t delivery_ms; /* the wall time at which the delay scheme would deliver it */
};

struct broker_channel {
    bool is_open;
    bool awaits_close_ok;
    bool confirms;
    bool is_in_transaction;
    uint64_t last_publish_tag;
    bool is_in_content;
    struct publication incoming;
    size_t unconfirmed_count;
    struct publication *unconfirmed; /* room for BROKER_MAX_UNCONFIRMED, once it confirms */

    bool is_consuming;
    unsigned prefetch;
    unsigned unacked_count;
    unsigned delivery_count;
    unsigned deliveries[BROKER_MAX_DELIVERIES]; /* by tag: a place in the queue plus one, or 0 */
};

struct scripted_broker {
    /* The script. */
    enum node_state nodes[BROKER_NODES];
    bool holds_confirms;
    bool refuses_checks;            /* as RabbitMQ 4.3.0 does for a login that may not configure */
    const char *has_other_settings; /* the name of an exchange, or NULL */
    unsigned idle_percent;          /* how often it puts off each piece of work */
    const char *forbidden_keys;     /* what they start with, or NULL */
    unsigned most_channels;         /* that a connection may have open, or 0 */
    struct link_speed speed;
    int64_t connection_lasts_ms; /* before the link drops, or 0 */
    enum verdict (*judge)(const struct publication *publication);
    void (*keep)(const struct publication *publication);

    /* What it has seen. */
    unsigned connect_count;
    unsigned refused_login_count;
    unsigned subscribe_count;
    unsigned unsubscribe_count;
    unsigned publish_count;
    unsigned queue_declare_count; /* that were not passive */
    uint64_t written_bytes;       /* by the agent */
    unsigned close_count;         /* of channels, by the broker */

    bool has_alarm;
    size_t name_count;
    uint32_t names[BROKER_MAX_NAMES]; /* the checksums of its exchanges and queues */

    /* The one connection. */
    struct transport transport;
    unsigned node;
    bool is_connected;
    bool has_protocol_header;
    bool is_logged_in;
    int watched_events;
    int64_t heartbeat_ms;
    int64_t heartbeat_due_ms;
    struct buffer from_agent;
    struct buffer to_agent;
    uint64_t read_bytes;   /* by the agent */
    uint64_t *tally_bytes; /* it adds what the agent reads and writes, with no headers */
    int64_t drop_ms;
    struct slow_wire up;
    struct slow_wire down;
    struct buffer at_agent; /* what has come down a slow link */
    struct broker_channel channels[BROKER_CHANNELS];
};

extern struct scripted_broker broker;

void broker_reset(void);
struct transport *broker_connect(const struct broker_settings *settings,
                                 const struct credentials *credentials, const struct url *url,
                                 uint64_t *tally_bytes);

/* Reads, answers, confirms and delivers, as far as the script lets it. */
void broker_work(void);
/* Returns the uptime at which it next has work, even if the agent sends nothing. */
int64_t broker_due_ms(void);
/* Whether poll() would wake the agent for what it has asked to watch. */
bool broker_wakes_agent(void);

/* Answers the publish with that tag as its verdict says, and with `multiple` all before it too. */
void broker_answer(unsigned channel, uint64_t tag, bool multiple);
void broker_close_channel(unsigned channel, unsigned code, const char *reason);
void broker_close_connection(void);
/* Ends the connection with no word. What is on its way in either direction is lost. */
void broker_cut_connection(void);
void broker_set_alarm(bool is_on);
void broker_cancel_consumer(void);
void broker_delete(const char *name);
bool broker_has(const char *name);

#endif
