/* A message, and the limits that every message must keep. The same structure describes it all the
 * way from the sender's command line to the broker's confirm. */
#ifndef TARRY_MESSAGE_MESSAGE_H
#define TARRY_MESSAGE_MESSAGE_H

#include "base/buffer.h"

enum {
    MESSAGE_MAX_NAME_BYTES = 255,
    MESSAGE_MAX_HEADERS = 64,
    MESSAGE_MAX_PROPERTIES_BYTES = 4096,
    MESSAGE_MAX_BATCHED_BYTES = 16 * 1024, /* of a reading that is to be batched */
    MESSAGE_MAX_GROUPS_BYTES = 4096,       /* of the body that tells a device its groups */
};

#define MESSAGE_MAX_DELAY_MS INT64_C(315360000000) /* 3650 days, RabbitMQ's longest TTL */
#define MESSAGE_MAX_BATCH_MS INT64_C(604800000)    /* 7 days */

/* The `type` properties of tarry's own messages. An agent never runs a result as a command. */
#define RESULT_TYPE "tarry-result"
/* With it, the receipt `too-late` says that the command has not run. */
#define ALREADY_CANCELLED_REASON "it was cancelled already"
#define PROBE_TYPE "tarry-probe"
#define HEALTH_TYPE "tarry-health"
#define PUSH_TYPE "tarry-push"
#define CSR_TYPE "tarry-csr"
#define GROUPS_TYPE "tarry-groups"
/* This header marks results and health messages, for the stream that the office reads. */
#define HISTORY_HEADER "tarry-history"
/* A probe's routing key is its sender's id, and then this. */
#define PROBE_KEY_SUFFIX ".probe"
/* The same for the health messages of a schedule that has the usual name. */
#define HEALTH_KEY_SUFFIX ".health"

enum target {
    TARGET_TELEMETRY,
    TARGET_COMMANDS,
    TARGET_COUNT,
};

/* These numbers are stored on flash. They do not say which priority is served first. */
enum priority {
    PRIORITY_NORMAL = 0,
    PRIORITY_HIGH = 1,
    PRIORITY_LOW = 2,
    PRIORITY_COUNT,
};

/* These numbers are stored on flash. In every format but LINE_RAW, the body is one line that still
 * lacks its time and its newline. message/line_time.h adds those when it is published. */
enum line_format {
    LINE_RAW = 0,
    LINE_JSON = 1,   /* an object with at least one member: {"flow":12.5} */
    LINE_CSV = 2,    /* a row: 12.5,on */
    LINE_INFLUX = 3, /* a measurement, any tags, and fields: pump,device=pump-7 flow=12.5 */
    LINE_FORMAT_COUNT,
};

/* A moment in time, as far as the device knows it. The wall clock counts as trusted once the agent
 * has reason to believe that it is right, for example after NTP has set it. */
struct instant {
    uint64_t boot; /* 0 if boots cannot be told apart */
    int64_t uptime_ms;
    int64_t wall_ms; /* 0 unless the clock is trusted */
};

/* A span whose data is NULL was not given. That differs from an empty span: an empty routing key is
 * a valid key. */
struct message {
    struct span id;
    struct span key;
    struct span type;
    struct span content_type;
    struct span content_encoding;
    struct span cancels; /* makes it a notice that cancels the command with this id */
    struct span correlation_id;
    struct span headers; /* each header is "NAME=VALUE" and a NUL */
    struct span body;
    enum line_format format;
    struct span columns; /* with LINE_CSV, the header row without the time: flow,valve */
    /* Only a closed batch has these. See message/batch.h. */
    struct span readings;
    unsigned reading_count;
    struct span steps; /* the header tarry-batch, once the batch is ready to be published */
    enum target target;
    enum priority priority;
    bool is_held; /* it is published at once, and the receiving agent waits out the delay */
    int64_t delay_ms;
    int64_t at_ms;       /* since 1970; 0 for none */
    int64_t expire_ms;   /* 0 for never */
    int64_t remember_ms; /* how long the receiver keeps a notice; 0 until its command comes */
    int64_t batch_ms;    /* how long it may wait for others to travel with; 0 to go by itself */
    struct instant accepted;
    uint64_t seq;
};

/* Applies the rules for a new message. Some depend on the date, and any may change in a release, so
 * they are not for a message that has already been accepted. If the body's data is NULL, because it
 * has yet to arrive, only its size is checked. */
bool message_check(const struct message *message, struct error *error);
/* Whether the names and headers are small enough to be published at all. */
bool message_fits_amqp(const struct message *message);

/* Returns the body without the LF or CRLF that it may end in. */
struct span message_line(const struct message *message);
/* Whether a receiving agent will check who sent the message. */
bool message_needs_sender(const struct message *message);
/* Whether it is a result or a health message, which the office reads afterwards. */
bool message_is_for_history(const struct message *message);
/* Takes the first header off `headers`. Returns false if there is none left. */
bool message_next_header(struct span *headers, struct span *name, struct span *value);

const char *message_priority_name(enum priority priority);
bool message_parse_priority(struct span name, enum priority *priority, struct error *error);

struct message_id {
    char text[21];
};

/* Returns a new id, made of 100 random bits. */
struct message_id message_make_id(void);

#endif
