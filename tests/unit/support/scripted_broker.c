#include "support/scripted_broker.h"

#include "base/binary.h"
#include "support/command_rig.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For the numbers of wire_add_method(). */
#define N(value) ((uint64_t)(value))

enum {
    SOCKET_BYTES = 16 * 1024,
    FRAME_MAX = 8192,
    PROTOCOL_HEADER_BYTES = 8,
    BUSY_PAUSE_MS = 20,
};

struct scripted_broker broker;

static bool puts_off(void)
{
    return broker.idle_percent && chance(100) < broker.idle_percent;
}

static void forget_publication(struct publication *publication)
{
    buffer_free(&publication->header);
    buffer_free(&publication->body);
}

static void end_channel(struct broker_channel *channel)
{
    while (channel->unconfirmed_count)
        forget_publication(&channel->unconfirmed[--channel->unconfirmed_count]);
    free(channel->unconfirmed);
    channel->unconfirmed = NULL;
    forget_publication(&channel->incoming);
    if (channel->delivery_count)
        command_rig_take_back();
    channel->is_open = channel->awaits_close_ok = channel->confirms = false;
    channel->is_in_content = channel->is_consuming = channel->is_in_transaction = false;
    channel->last_publish_tag = 0;
    channel->delivery_count = channel->unacked_count = 0;
}

/* What it has already sent can still be read. */
static void hang_up(void)
{
    broker.is_connected = broker.is_logged_in = broker.has_protocol_header = false;
    buffer_free(&broker.from_agent);
    slow_wire_clear(&broker.up);
    for (unsigned number = 0; number < BROKER_CHANNELS; number++)
        end_channel(&broker.channels[number]);
}

void broker_cut_connection(void)
{
    hang_up();
    buffer_free(&broker.to_agent);
    slow_wire_clear(&broker.down);
    buffer_free(&broker.at_agent);
}

void broker_reset(void)
{
    broker_cut_connection();
    memset(&broker, 0, sizeof broker);
}

void broker_close_connection(void)
{
    if (!broker.is_logged_in)
        return;
    wire_add_method(&broker.to_agent, 0, WIRE_CONNECTION_CLOSE, "2s4", N(320),
                    "CONNECTION_FORCED - shutdown", N(0));
    hang_up();
}

static void close_channel(unsigned number, unsigned code, const char *reason, uint64_t method)
{
    struct broker_channel *channel = &broker.channels[number];
    if (!channel->is_open)
        return;
    end_channel(channel);
    channel->awaits_close_ok = true;
    broker.close_count++;
    wire_add_method(&broker.to_agent, number, WIRE_CHANNEL_CLOSE, "2s4", N(code), reason, method);
}

void broker_close_channel(unsigned channel, unsigned code, const char *reason)
{
    close_channel(channel, code, reason, 0);
}

void broker_set_alarm(bool is_on)
{
    if (broker.is_logged_in && is_on && !broker.has_alarm)
        wire_add_method(&broker.to_agent, 0, WIRE_CONNECTION_BLOCKED, "s", "low on memory");
    if (broker.is_logged_in && !is_on && broker.has_alarm)
        wire_add_method(&broker.to_agent, 0, WIRE_CONNECTION_UNBLOCKED, "");
    broker.has_alarm = is_on;
}

void broker_cancel_consumer(void)
{
    for (unsigned number = 0; number < BROKER_CHANNELS; number++) {
        if (broker.channels[number].is_consuming)
            wire_add_method(&broker.to_agent, number, WIRE_BASIC_CANCEL, "s1", "tag", N(1));
        broker.channels[number].is_consuming = false;
    }
}

/* Exchanges and queues */

static uint32_t *find_name(struct span name)
{
    uint32_t checksum = binary_crc32(0, name);
    for (size_t i = 0; i < broker.name_count; i++)
        if (broker.names[i] == checksum)
            return &broker.names[i];
    return NULL;
}

void broker_delete(const char *name)
{
    uint32_t *found = find_name(span_of(name));
    if (found)
        *found = broker.names[--broker.name_count];
}

bool broker_has(const char *name)
{
    return find_name(span_of(name)) != NULL;
}

static bool require_name(unsigned channel, struct span name, enum wire_method method)
{
    if (!find_name(name))
        close_channel(channel, 404, "NOT_FOUND", method);
    return find_name(name) != NULL;
}

static unsigned count_ready_commands(void)
{
    unsigned count = 0;
    for (unsigned i = 0; i < commands.queued_count; i++)
        count += !commands.queue[i].is_acknowledged && !commands.queue[i].is_out;
    return count;
}

static void take_declare(unsigned channel, enum wire_method method, struct span fields)
{
    wire_take_number(&fields, 2);
    struct span name = wire_take_text(&fields, 1);
    if (method == WIRE_EXCHANGE_DECLARE)
        wire_take_text(&fields, 1);
    uint64_t flags = wire_take_number(&fields, 1);
    bool is_passive = flags & 1;
    bool is_answered = !(flags & 16);
    if (is_passive && broker.refuses_checks) {
        close_channel(channel, 403, "ACCESS_REFUSED - configure access to it refused", method);
        return;
    }
    if (!is_passive && broker.has_other_settings && span_is(name, broker.has_other_settings)) {
        close_channel(channel, 406, "PRECONDITION_FAILED - inequivalent arg", method);
        return;
    }
    if (is_passive && !require_name(channel, name, method))
        return;
    broker.queue_declare_count += method == WIRE_QUEUE_DECLARE && !is_passive;
    if (!find_name(name))
        broker.names[broker.name_count++] = binary_crc32(0, name);
    if (method == WIRE_QUEUE_DECLARE && is_answered)
        wire_add_method(&broker.to_agent, channel, WIRE_QUEUE_DECLARE_OK, "s44", "queue",
                        N(count_ready_commands()), N(broker.channels[channel].is_consuming));
}

static void take_bind(unsigned channel, enum wire_method method, struct span fields)
{
    wire_take_number(&fields, 2);
    if (require_name(channel, wire_take_text(&fields, 1), method))
        require_name(channel, wire_take_text(&fields, 1), method);
}

/* Publishes */

/* As on a real ladder, a message skips a wait queue that is missing. */
static int64_t ladder_wait_ms(const char *entry, struct span headers)
{
    int64_t wait_ms = 0;
    int64_t unit_ms = 1;
    for (int level = 0; level < wire_find_number(headers, "delay-digits"); level++, unit_ms *= 10) {
        char name[128];
        snprintf(name, sizeof name, "delay-%d", level);
        int64_t step_ms = wire_find_number(headers, name) * unit_ms;
        snprintf(name, sizeof name, "%.*s.wait-%" PRId64, (int)(strlen(entry) - strlen(".in")),
                 entry, step_ms);
        if (find_name(span_of(name)))
            wait_ms += step_ms;
    }
    return wait_ms;
}

static void end_content_if_whole(unsigned number)
{
    struct broker_channel *channel = &broker.channels[number];
    struct publication *incoming = &channel->incoming;
    struct wire_properties properties = wire_read_properties(buffer_span(&incoming->header));
    if (incoming->body.size < properties.body_size)
        return;
    rig_require(incoming->body.size == properties.body_size, "a body is longer than it says");
    channel->is_in_content = false;
    broker.publish_count += !channel->is_in_transaction;
    if (!require_name(number, span_of(incoming->exchange), WIRE_BASIC_PUBLISH))
        return;
    if (broker.forbidden_keys && span_starts_with(span_of(incoming->key), broker.forbidden_keys)) {
        close_channel(number, 403, "ACCESS_REFUSED - access to topic refused", WIRE_BASIC_PUBLISH);
        return;
    }
    /* This broker has no tx.commit. */
    if (channel->is_in_transaction) {
        forget_publication(incoming);
        return;
    }
    rig_require(channel->confirms && properties.is_persistent, "a publish could be lost unnoticed");

    incoming->tag = ++channel->last_publish_tag;
    incoming->delivery_ms =
        machine.wall_ms + ladder_wait_ms(incoming->exchange, properties.headers);
    incoming->verdict = broker.judge(incoming);
    if (incoming->verdict == VERDICT_CLOSE) {
        close_channel(number, 406, "PRECONDITION_FAILED - message size", WIRE_BASIC_PUBLISH);
        return;
    }
    if (channel->unconfirmed_count == BROKER_MAX_UNCONFIRMED)
        abort();
    channel->unconfirmed[channel->unconfirmed_count++] = *incoming;
    *incoming = (struct publication){0};
}

static void take_publish(struct broker_channel *channel, struct span fields)
{
    struct publication *incoming = &channel->incoming;
    wire_take_number(&fields, 2);
    struct span exchange = wire_take_text(&fields, 1);
    struct span key = wire_take_text(&fields, 1);
    snprintf(incoming->exchange, sizeof incoming->exchange, "%.*s", SPAN_ARGS(exchange));
    snprintf(incoming->key, sizeof incoming->key, "%.*s", SPAN_ARGS(key));
    rig_require(wire_take_number(&fields, 1) & 1 || channel->is_in_transaction,
                "a publish is not mandatory");
    channel->is_in_content = true;
}

static void take_content(const struct wire_frame *frame)
{
    struct broker_channel *channel = &broker.channels[frame->channel];
    bool is_header = frame->type == WIRE_HEADER;
    bool is_in_turn = channel->is_in_content && is_header == !channel->incoming.header.size;
    rig_require(is_in_turn, "a content frame comes out of turn");
    if (!is_in_turn)
        return;
    buffer_add(is_header ? &channel->incoming.header : &channel->incoming.body, frame->payload);
    end_content_if_whole(frame->channel);
}

static void settle(unsigned number, struct publication *publication)
{
    if (publication->verdict == VERDICT_CONFIRM)
        broker.keep(publication);
    if (publication->verdict == VERDICT_RETURN) {
        struct wire_properties properties = wire_read_properties(buffer_span(&publication->header));
        wire_add_method(&broker.to_agent, number, WIRE_BASIC_RETURN, "2sss", N(312), "NO_ROUTE",
                        publication->exchange, publication->key);
        wire_add_content(&broker.to_agent, number, &properties, buffer_span(&publication->body));
    }
    forget_publication(publication);
}

void broker_answer(unsigned channel, uint64_t tag, bool multiple)
{
    struct broker_channel *open = &broker.channels[channel];
    bool is_nack = false;
    size_t kept = 0;
    for (size_t i = 0; i < open->unconfirmed_count; i++) {
        struct publication *publication = &open->unconfirmed[i];
        if (publication->tag == tag || (multiple && publication->tag < tag)) {
            is_nack = publication->verdict == VERDICT_NACK;
            settle(channel, publication);
        } else {
            open->unconfirmed[kept++] = *publication;
        }
    }
    open->unconfirmed_count = kept;
    wire_add_method(&broker.to_agent, channel, is_nack ? WIRE_BASIC_NACK : WIRE_BASIC_ACK, "81",
                    tag, N(multiple));
}

static bool owes_answers(const struct broker_channel *channel)
{
    return channel->unconfirmed_count && !broker.holds_confirms &&
           broker.nodes[broker.node] != NODE_ISOLATED;
}

/* It answers in any order. One answer covers several publishes only if it suits them all. */
static void answer_some(unsigned number)
{
    const struct broker_channel *channel = &broker.channels[number];
    while (owes_answers(channel) && !puts_off()) {
        size_t place = chance(channel->unconfirmed_count);
        bool is_nack = channel->unconfirmed[place].verdict == VERDICT_NACK;
        bool multiple = chance(2);
        for (size_t i = 0; i < place; i++)
            multiple &= is_nack == (channel->unconfirmed[i].verdict == VERDICT_NACK);
        broker_answer(number, channel->unconfirmed[place].tag, multiple);
    }
}

/* Deliveries */

static void add_number_header(struct buffer *headers, const char *name, int64_t number)
{
    wire_add_text(headers, 1, span_of(name));
    buffer_add_byte(headers, 'l');
    wire_add_number(headers, 8, N(number));
}

static void deliver(unsigned number, struct queued *queued)
{
    struct broker_channel *channel = &broker.channels[number];
    if (channel->delivery_count == BROKER_MAX_DELIVERIES)
        abort();
    channel->deliveries[channel->delivery_count++] = (unsigned)(queued - commands.queue) + 1;
    channel->unacked_count++;
    wire_add_method(&broker.to_agent, number, WIRE_BASIC_DELIVER, "s81ss", "tag",
                    N(channel->delivery_count), N(queued->was_delivered), "commands",
                    rig.config.id);
    queued->is_out = queued->was_delivered = true;

    char id[12];
    snprintf(id, sizeof id, "%u", queued->number);
    struct buffer headers = {0};
    if (queued->is_cancel) {
        wire_add_text(&headers, 1, span_of("tarry-cancel"));
        buffer_add_byte(&headers, 'S');
        wire_add_text(&headers, 4, span_of(id));
    } else if (commands.orders[queued->number].due_ms) {
        add_number_header(&headers, "tarry-hold", 1);
        add_number_header(&headers, "tarry-due", commands.orders[queued->number].due_ms);
    }
    const struct wire_properties properties = {.headers = buffer_span(&headers),
                                               .id = span_of(id),
                                               .type = span_of(command_rig_type(queued))};
    wire_add_content(&broker.to_agent, number, &properties, command_rig_body(queued));
    buffer_free(&headers);
}

static struct queued *next_to_deliver(const struct broker_channel *channel)
{
    if (!channel->is_consuming || channel->unacked_count >= channel->prefetch)
        return NULL;
    for (unsigned i = 0; i < commands.queued_count; i++)
        if (!commands.queue[i].is_acknowledged && !commands.queue[i].is_out)
            return &commands.queue[i];
    return NULL;
}

static void take_ack(struct broker_channel *channel, struct span fields)
{
    uint64_t tag = wire_take_number(&fields, 8);
    bool is_known = tag && tag <= channel->delivery_count && channel->deliveries[tag - 1];
    rig_require(is_known && !wire_take_number(&fields, 1), "an acknowledgement has an unknown tag");
    if (!is_known)
        return;
    command_rig_take_ack(&commands.queue[channel->deliveries[tag - 1] - 1]);
    channel->deliveries[tag - 1] = 0;
    channel->unacked_count--;
}

/* Frames from the agent */

static void take_connection_method(enum wire_method method, struct span fields)
{
    struct buffer *out = &broker.to_agent;
    if (method == WIRE_CONNECTION_START_OK && broker.nodes[broker.node] == NODE_REFUSING) {
        wire_add_method(out, 0, WIRE_CONNECTION_CLOSE, "2s22", N(403), "ACCESS_REFUSED", N(0),
                        N(0));
        broker.refused_login_count++;
    } else if (method == WIRE_CONNECTION_START_OK) {
        wire_add_method(out, 0, WIRE_CONNECTION_TUNE, "242", N(2047), N(131072), N(60));
    } else if (method == WIRE_CONNECTION_TUNE_OK) {
        wire_take_number(&fields, 6);
        broker.heartbeat_ms = (int64_t)wire_take_number(&fields, 2) * 1000;
    } else if (method == WIRE_CONNECTION_OPEN) {
        wire_add_method(out, 0, WIRE_CONNECTION_OPEN_OK, "s", "");
        broker.is_logged_in = true;
        if (broker.has_alarm)
            wire_add_method(out, 0, WIRE_CONNECTION_BLOCKED, "s", "low on memory");
    } else if (method == WIRE_CONNECTION_CLOSE) {
        wire_add_method(out, 0, WIRE_CONNECTION_CLOSE_OK, "");
        hang_up();
    }
}

static void take_channel_method(unsigned number, enum wire_method method, struct span fields)
{
    struct broker_channel *channel = &broker.channels[number];
    struct buffer *out = &broker.to_agent;
    rig_require(!channel->is_in_content, "a method comes in the middle of a message");
    switch (method) {
    case WIRE_CHANNEL_CLOSE:
        end_channel(channel);
        wire_add_method(out, number, WIRE_CHANNEL_CLOSE_OK, "");
        break;
    case WIRE_CONFIRM_SELECT:
        channel->confirms = true;
        channel->unconfirmed = malloc(BROKER_MAX_UNCONFIRMED * sizeof *channel->unconfirmed);
        break;
    case WIRE_TX_SELECT:
        channel->is_in_transaction = true;
        wire_add_method(out, number, WIRE_TX_SELECT_OK, "");
        break;
    case WIRE_EXCHANGE_DECLARE:
    case WIRE_QUEUE_DECLARE:
        take_declare(number, method, fields);
        break;
    case WIRE_EXCHANGE_BIND:
    case WIRE_QUEUE_BIND:
        take_bind(number, method, fields);
        break;
    case WIRE_QUEUE_UNBIND:
        wire_add_method(out, number, WIRE_QUEUE_UNBIND_OK, "");
        break;
    case WIRE_BASIC_QOS:
        wire_take_number(&fields, 4);
        channel->prefetch = (unsigned)wire_take_number(&fields, 2);
        wire_add_method(out, number, WIRE_BASIC_QOS_OK, "");
        break;
    case WIRE_BASIC_GET:
        rig_require(!count_ready_commands(), "this broker has no basic.get-ok");
        wire_add_method(out, number, WIRE_BASIC_GET_EMPTY, "s", "");
        break;
    case WIRE_BASIC_CONSUME:
        wire_take_number(&fields, 2);
        if (!require_name(number, wire_take_text(&fields, 1), method))
            break;
        rig_require(!channel->is_consuming && channel->prefetch, "a subscription has no bound");
        channel->is_consuming = true;
        broker.subscribe_count++;
        wire_add_method(out, number, WIRE_BASIC_CONSUME_OK, "s", "tag");
        break;
    case WIRE_BASIC_CANCEL:
        channel->is_consuming = false;
        broker.unsubscribe_count++;
        wire_add_method(out, number, WIRE_BASIC_CANCEL_OK, "s", "tag");
        break;
    case WIRE_BASIC_PUBLISH:
        take_publish(channel, fields);
        break;
    case WIRE_BASIC_ACK:
        take_ack(channel, fields);
        break;
    default:
        rig_require(false, "a method comes that an open channel does not expect");
    }
}

static enum wire_method method_of(struct wire_frame *frame)
{
    return frame->type == WIRE_METHOD ? (enum wire_method)wire_take_number(&frame->payload, 4) : 0;
}

static void open_channel(unsigned number)
{
    unsigned open_count = 0;
    for (unsigned other = 0; other < BROKER_CHANNELS; other++)
        open_count += broker.channels[other].is_open;
    if (broker.most_channels && open_count == broker.most_channels) {
        wire_add_method(&broker.to_agent, 0, WIRE_CONNECTION_CLOSE, "2s4", N(530),
                        "NOT_ALLOWED - number of channels opened for user has reached the maximum",
                        N(WIRE_CHANNEL_OPEN));
        hang_up();
        return;
    }
    broker.channels[number].is_open = true;
    wire_add_method(&broker.to_agent, number, WIRE_CHANNEL_OPEN_OK, "S", "");
}

static void take_frame(struct wire_frame frame)
{
    rig_require(frame.payload.size + 8 <= FRAME_MAX, "a frame is larger than frame_max");
    struct broker_channel *channel = &broker.channels[frame.channel];
    enum wire_method method = method_of(&frame);
    if (frame.channel == 0) {
        take_connection_method(method, frame.payload);
    } else if (channel->awaits_close_ok) {
        /* It discards all else. Both sides may have closed the channel at once. */
        rig_require(method != WIRE_CHANNEL_OPEN,
                    "a channel is opened before its close is answered");
        if (method == WIRE_CHANNEL_CLOSE)
            wire_add_method(&broker.to_agent, frame.channel, WIRE_CHANNEL_CLOSE_OK, "");
        channel->awaits_close_ok = method != WIRE_CHANNEL_CLOSE_OK;
    } else if (!channel->is_open) {
        rig_require(method == WIRE_CHANNEL_OPEN, "a frame comes on a closed channel");
        open_channel(frame.channel);
    } else if (frame.type == WIRE_METHOD) {
        take_channel_method(frame.channel, method, frame.payload);
    } else {
        take_content(&frame);
    }
}

/* Returns the size of the frame that it would read next, or 0. In an alarm it stops at a publish.
 */
static size_t next_frame(struct wire_frame *frame)
{
    struct span rest = buffer_span(&broker.from_agent);
    if (!broker.has_protocol_header || !wire_take_frame(&rest, frame))
        return 0;
    struct wire_frame copy = *frame;
    if (broker.has_alarm && method_of(&copy) == WIRE_BASIC_PUBLISH)
        return 0;
    return broker.from_agent.size - rest.size;
}

static void read_some(void)
{
    if (!broker.has_protocol_header && broker.from_agent.size >= PROTOCOL_HEADER_BYTES) {
        buffer_drop_front(&broker.from_agent, PROTOCOL_HEADER_BYTES);
        broker.has_protocol_header = true;
        wire_add_method(&broker.to_agent, 0, WIRE_CONNECTION_START, "11SSS", N(0), N(9), "",
                        "PLAIN", "en_US");
    }
    struct wire_frame frame;
    size_t size;
    while ((size = next_frame(&frame)) != 0 && !puts_off()) {
        take_frame(frame);
        if (broker.is_connected)
            buffer_drop_front(&broker.from_agent, size);
    }
}

static bool is_working(void)
{
    return broker.is_connected && broker.nodes[broker.node] != NODE_SILENT;
}

static void work(void)
{
    read_some();
    for (unsigned number = 1; number < BROKER_CHANNELS; number++) {
        answer_some(number);
        struct queued *queued;
        while ((queued = next_to_deliver(&broker.channels[number])) != NULL && !puts_off())
            deliver(number, queued);
    }
    if (broker.is_logged_in && machine.uptime_ms >= broker.heartbeat_due_ms) {
        wire_add_frame(&broker.to_agent, WIRE_HEARTBEAT, 0, span_of(""));
        broker.heartbeat_due_ms = machine.uptime_ms + broker.heartbeat_ms / 2;
    }
}

static bool is_slow(void)
{
    return broker.speed.round_trip_ms > 0;
}

void broker_work(void)
{
    if (broker.is_connected && machine.uptime_ms >= broker.drop_ms)
        broker_cut_connection();
    slow_wire_take(&broker.up, &broker.from_agent);
    if (is_working())
        work();
    if (!is_slow())
        return;
    slow_wire_put(&broker.down, broker.speed, buffer_span(&broker.to_agent));
    buffer_clear(&broker.to_agent);
    slow_wire_take(&broker.down, &broker.at_agent);
}

static int64_t work_due_ms(void)
{
    if (!is_working())
        return INT64_MAX;
    struct wire_frame frame;
    bool has_work = next_frame(&frame) > 0;
    for (unsigned number = 1; number < BROKER_CHANNELS; number++)
        has_work |=
            owes_answers(&broker.channels[number]) || next_to_deliver(&broker.channels[number]);
    if (has_work)
        return machine.uptime_ms + 1 + chance(BUSY_PAUSE_MS);
    return broker.is_logged_in ? broker.heartbeat_due_ms : INT64_MAX;
}

int64_t broker_due_ms(void)
{
    const int64_t dues_ms[] = {work_due_ms(), slow_wire_due_ms(&broker.up),
                               slow_wire_due_ms(&broker.down),
                               broker.is_connected ? broker.drop_ms : INT64_MAX};
    int64_t due_ms = INT64_MAX;
    for (size_t i = 0; i < COUNT_OF(dues_ms); i++)
        due_ms = dues_ms[i] < due_ms ? dues_ms[i] : due_ms;
    return due_ms;
}

/* The transport */

static struct buffer *readable_bytes(void)
{
    return is_slow() ? &broker.at_agent : &broker.to_agent;
}

static bool has_stream_ended(void)
{
    return !broker.is_connected && !broker.to_agent.size && !broker.down.bytes.size;
}

static bool is_readable(const struct transport *transport)
{
    (void)transport;
    return readable_bytes()->size || has_stream_ended();
}

bool broker_wakes_agent(void)
{
    return (broker.watched_events & POLLIN && is_readable(&broker.transport)) ||
           (broker.watched_events & POLLOUT && broker.from_agent.size < SOCKET_BYTES);
}

static enum progress open_transport(struct transport *transport, struct error *error)
{
    (void)transport;
    broker.connect_count++;
    if (broker.nodes[broker.node] == NODE_DOWN) {
        error_set(error, ERROR_UNAVAILABLE, "Connection refused");
        return PROGRESS_FAILED;
    }
    broker.is_connected = true;
    broker.heartbeat_due_ms = 0;
    broker.read_bytes = 0;
    broker.drop_ms =
        broker.connection_lasts_ms ? machine.uptime_ms + broker.connection_lasts_ms : INT64_MAX;
    return PROGRESS_DONE;
}

static enum connect_stage stage(const struct transport *transport)
{
    (void)transport;
    return broker.is_connected ? CONNECT_LOGIN : CONNECT_TCP;
}

static bool try_next_address(struct transport *transport)
{
    (void)transport;
    return false;
}

static bool was_refused(const struct transport *transport)
{
    (void)transport;
    return false;
}

/* Each read and write has done that already. */
static void update_tally(struct transport *transport)
{
    (void)transport;
}

/* With `idle_percent`, reads and writes stop at any byte. */
static size_t some_of(size_t size)
{
    return size && puts_off() ? 1 + chance(size) : size;
}

static ssize_t read_transport(struct transport *transport, void *bytes, size_t size,
                              struct error *error)
{
    (void)transport;
    struct span part = span_at_most(buffer_span(readable_bytes()), some_of(size));
    part.size = some_of(part.size);
    if (part.size) {
        memcpy(bytes, part.data, part.size);
        buffer_drop_front(readable_bytes(), part.size);
        broker.read_bytes += part.size;
        *broker.tally_bytes += part.size;
    } else if (has_stream_ended()) {
        error_set(error, ERROR_UNAVAILABLE, "the broker has hung up");
        return -1;
    }
    return (ssize_t)part.size;
}

static uint64_t received_bytes(const struct transport *transport)
{
    (void)transport;
    return broker.read_bytes;
}

static ssize_t write_transport(struct transport *transport, struct span bytes, struct error *error)
{
    (void)transport, (void)error;
    /* Nothing leaves a board that has lost its power. */
    if (!broker.is_connected || disk.is_off)
        return (ssize_t)bytes.size;
    if (is_slow()) {
        slow_wire_put(&broker.up, broker.speed, bytes);
        broker.written_bytes += bytes.size;
        *broker.tally_bytes += bytes.size;
        return (ssize_t)bytes.size;
    }
    struct span part = span_at_most(bytes, some_of(SOCKET_BYTES - broker.from_agent.size));
    buffer_add(&broker.from_agent, part);
    broker.written_bytes += part.size;
    *broker.tally_bytes += part.size;
    return (ssize_t)part.size;
}

static void watch(const struct transport *transport, int events, struct poller *poller)
{
    (void)transport, (void)poller;
    broker.watched_events = events;
}

static void free_transport(struct transport *transport, bool politely)
{
    (void)transport, (void)politely;
    broker_cut_connection();
}

struct transport *broker_connect(const struct broker_settings *settings,
                                 const struct credentials *credentials, const struct url *url,
                                 uint64_t *tally_bytes)
{
    static const struct transport_calls calls = {
        .open = open_transport,
        .stage = stage,
        .try_next_address = try_next_address,
        .was_refused = was_refused,
        .update_tally = update_tally,
        .read = read_transport,
        .write = write_transport,
        .received_bytes = received_bytes,
        .is_readable = is_readable,
        .watch = watch,
        .free = free_transport,
    };
    (void)settings, (void)credentials;
    broker.node = url->port;
    broker.tally_bytes = tally_bytes;
    broker.transport.calls = &calls;
    return &broker.transport;
}
