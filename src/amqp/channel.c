#include "amqp/channel.h"

#include "amqp/table.h"
#include "base/units.h"
#include "platform/clock.h"

void channel_send(const struct channel *channel, amqp_method_number_t method, void *fields)
{
    connection_send(channel->connection, channel->number, method, fields);
}

void channel_send_consume(const struct channel *channel, const char *queue)
{
    channel_send(channel, AMQP_BASIC_CONSUME_METHOD,
                 &(amqp_basic_consume_t){.queue = amqp_cstring_bytes(queue),
                                         .consumer_tag = amqp_cstring_bytes(""),
                                         .no_ack = !channel->prefetch});
}

void channel_send_body(const struct channel *channel, struct span part)
{
    const amqp_frame_t frame = {AMQP_FRAME_BODY, channel->number,
                                .payload.body_fragment = amqp_from_span(part)};
    connection_send_frame(channel->connection, &frame);
}

void channel_send_barrier(const struct channel *channel)
{
    channel_send(channel, AMQP_BASIC_QOS_METHOD,
                 &(amqp_basic_qos_t){.prefetch_count = channel->prefetch});
}

static void send_declaration(const struct channel *channel, const struct declaration *declaration,
                             bool passive)
{
    amqp_table_entry_t entries[DECLARATION_MAX_ARGUMENTS];
    amqp_table_t arguments = {0, entries};
    for (size_t i = 0; !passive && i < COUNT_OF(entries) && declaration->arguments[i].name; i++) {
        const struct argument *argument = &declaration->arguments[i];
        entries[arguments.num_entries++] =
            argument->text ? table_text(span_of(argument->name), span_of(argument->text))
                           : table_number(argument->name, argument->number);
    }
    amqp_bytes_t name = amqp_cstring_bytes(declaration->name);
    amqp_bytes_t source = amqp_from_span(span_of(declaration->source));
    amqp_bytes_t key = amqp_from_span(span_of(declaration->key));
    bool exclusive = declaration->mode == DECLARE_EXCLUSIVE;

    if (declaration->kind == DECLARE_EXCHANGE)
        channel_send(channel, AMQP_EXCHANGE_DECLARE_METHOD,
                     &(amqp_exchange_declare_t){
                         .exchange = name,
                         .type = amqp_cstring_bytes(destination_type_name(declaration->type)),
                         .passive = passive,
                         .durable = true,
                         .nowait = true,
                         .arguments = arguments});
    else if (declaration->kind == DECLARE_QUEUE)
        channel_send(channel, AMQP_QUEUE_DECLARE_METHOD,
                     &(amqp_queue_declare_t){.queue = name,
                                             .passive = passive,
                                             .durable = !exclusive,
                                             .exclusive = exclusive,
                                             .nowait = !declaration->is_answered,
                                             .arguments = arguments});
    else if (declaration->kind == BIND_EXCHANGE)
        channel_send(channel, AMQP_EXCHANGE_BIND_METHOD,
                     &(amqp_exchange_bind_t){0, name, source, key, true, arguments});
    else if (declaration->kind == UNBIND_QUEUE)
        channel_send(channel, AMQP_QUEUE_UNBIND_METHOD,
                     &(amqp_queue_unbind_t){0, name, source, key, arguments});
    else
        channel_send(channel, AMQP_QUEUE_BIND_METHOD,
                     &(amqp_queue_bind_t){0, name, source, key, true, arguments});
}

static void send_at_once(void *context, const struct declaration *declaration)
{
    const struct channel *channel = context;
    bool is_check = declaration->mode == DECLARE_CHECK;
    if (!is_check || channel->memory.scope <= declaration->scope)
        send_declaration(channel, declaration, is_check);
}

struct declarer channel_declarer(struct channel *channel)
{
    return (struct declarer){send_at_once, channel};
}

/* A whole ladder would not fit the buffer. Each pass walks the topology from its start, steps over
 * what is done, and sends until it has to pause. */
struct pass {
    struct channel *channel;
    size_t step;
    bool paused;
};

static bool is_insisting(const struct channel *channel)
{
    return channel->insists && channel->may_declare && !channel->has_given_way &&
           !channel->memory.differs;
}

/* Whether it takes a check that may find nothing, and whose answer the pass has to wait for. */
static bool needs_probe(const struct channel *channel, const struct declaration *declaration)
{
    if (channel->found_missing)
        return false;
    if (declaration->mode == DECLARE_TRY_CHECK)
        return channel->memory.scope == declaration->scope;
    return declaration->mode == DECLARE_IF_MISSING && !is_insisting(channel);
}

static void send_in_turn(void *context, const struct declaration *declaration)
{
    struct pass *pass = context;
    struct channel *channel = pass->channel;
    if (pass->step++ < channel->steps_done || pass->paused)
        return;
    if (!connection_has_room(channel->connection)) {
        pass->paused = true;
    } else if (needs_probe(channel, declaration)) {
        /* The first barrier shows that a 404 is the probe's own. */
        channel_send_barrier(channel);
        send_declaration(channel, declaration, true);
        channel_send_barrier(channel);
        channel->barriers_due = 2;
        channel->is_probing = pass->paused = true;
    } else {
        if (declaration->mode != DECLARE_TRY_CHECK)
            send_at_once(channel, declaration);
        channel->found_missing = false;
        channel->steps_done++;
    }
}

static enum thoroughness thoroughness(const struct channel *channel)
{
    if (!channel->may_declare)
        return TOPOLOGY_CHECK;
    return channel->memory.has_declared ? TOPOLOGY_REBIND : TOPOLOGY_DECLARE;
}

static void start_preparing(struct channel *channel)
{
    channel->state = CHANNEL_PREPARING;
    if (!channel->found_missing)
        channel->steps_done = 0;
}

void channel_pump(struct channel *channel)
{
    if (channel->owes_close_ok)
        channel_send(channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
    channel->owes_close_ok = false;

    if (channel->state == CHANNEL_CLOSED && !channel->awaits_close_ok &&
        clock_uptime_ms() >= channel->reopen.due_ms) {
        channel_send(channel, AMQP_CHANNEL_OPEN_METHOD,
                     &(amqp_channel_open_t){amqp_cstring_bytes("")});
        if (channel->confirms)
            channel_send(channel, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){true});
        start_preparing(channel);
    }
    if (channel->state != CHANNEL_PREPARING || channel->barriers_due)
        return;
    struct pass pass = {.channel = channel};
    channel->topology.differs = channel->memory.differs;
    topology_walk(&channel->topology, thoroughness(channel),
                  (struct declarer){send_in_turn, &pass});
    if (!pass.paused) {
        channel_send_barrier(channel);
        channel->barriers_due = 1;
    }
}

static void take_barrier(struct channel *channel)
{
    if (--channel->barriers_due)
        return;
    if (channel->is_probing) {
        channel->is_probing = false;
        channel->steps_done++;
    } else {
        channel->state = CHANNEL_READY;
        channel->memory.has_declared = true;
        channel->has_given_way = false;
        channel->error.kind = ERROR_NONE;
    }
}

static const char *advice(const struct channel *channel, struct span reason, bool was_preparing)
{
    if (*connection_plugin_advice(reason))
        return connection_plugin_advice(reason);
    if (channel->close_code == AMQP_NOT_FOUND &&
        !channel->connection->credentials->config.broker.declare)
        return "; declare = no, so an administrator has to run tarry setup";
    if (channel->close_code == AMQP_ACCESS_REFUSED && was_preparing &&
        !channel->topology.temporary && channel->connection->credentials->config.broker.declare)
        return "; a login that may not declare needs declare = no, after tarry setup";
    return "";
}

static bool is_about_a_declare(const amqp_channel_close_t *close)
{
    amqp_method_number_t method = (amqp_method_number_t)close->class_id << 16 | close->method_id;
    return method == AMQP_EXCHANGE_DECLARE_METHOD || method == AMQP_QUEUE_DECLARE_METHOD;
}

/* Returns whether the channel can go on at once in another way, so that the close is no failure. */
static bool adapt(struct channel *channel, const amqp_channel_close_t *close, bool was_preparing)
{
    struct channel_memory *memory = &channel->memory;
    if (close->reply_code == AMQP_NOT_FOUND) {
        /* What a check finds missing is declared at once. */
        bool can_mend = was_preparing && thoroughness(channel) == TOPOLOGY_REBIND;
        memory->has_declared = false;
        return channel->found_missing || can_mend;
    }
    if (!is_about_a_declare(close))
        return false;
    if (was_preparing && is_insisting(channel)) {
        channel->has_given_way = true;
        memory->differs = close->class_id == AMQP_EXCHANGE_DECLARE_METHOD >> 16;
        return true;
    }
    /* Brokers differ in the permission that a check needs, so a refusal is how to find out. */
    if (close->reply_code == AMQP_ACCESS_REFUSED && !channel->may_declare &&
        !channel->topology.is_queue_alone && memory->scope != CHECK_NOTHING) {
        memory->scope++;
        return true;
    }
    return false;
}

static enum channel_event take_close(struct channel *channel, const amqp_channel_close_t *close)
{
    bool was_preparing = channel->state == CHANNEL_PREPARING;
    channel->found_missing =
        close->reply_code == AMQP_NOT_FOUND && channel->is_probing && channel->barriers_due == 1;
    channel->state = CHANNEL_CLOSED;
    channel->owes_close_ok = true;
    channel->is_probing = false;
    channel->barriers_due = 0;
    if (adapt(channel, close, was_preparing))
        return CHANNEL_NO_EVENT;

    /* Giving way has not helped, so the destination's settings were not the cause. */
    if (channel->has_given_way)
        channel->has_given_way = channel->memory.differs = false;
    struct span reason = span_from_amqp(close->reply_text);
    channel->close_code = close->reply_code;
    error_set(&channel->error,
              close->reply_code == AMQP_ACCESS_REFUSED ? ERROR_FORBIDDEN : ERROR_UNAVAILABLE,
              "the broker says: %.*s%s", SPAN_ARGS(reason), advice(channel, reason, was_preparing));
    /* The broker gives this no code of its own. */
    if (TARRY_WITH_SMALL_LADDERS && span_find(reason, span_of("queue limit in")))
        channel->error.hint =
            "make the ladders smaller, as with resolution = 1s and max_delay = 1d "
            "in [publish] and [commands], and then run tarry setup --prune";
    backoff_pause(&channel->reopen, clock_uptime_ms(), MINUTE_MS);
    return CHANNEL_LOST;
}

enum channel_event channel_take(struct channel *channel, const struct frame *frame)
{
    if (frame->method == AMQP_CHANNEL_CLOSE_METHOD)
        return take_close(channel, frame->fields);
    if (frame->method == AMQP_CHANNEL_CLOSE_OK_METHOD)
        channel->awaits_close_ok = false;
    if (frame->method == CHANNEL_BARRIER_ANSWER && channel->barriers_due) {
        take_barrier(channel);
        return CHANNEL_NO_EVENT;
    }
    return channel->state == CHANNEL_CLOSED ? CHANNEL_NO_EVENT : CHANNEL_FRAME;
}

void channel_watch(const struct channel *channel, struct poller *poller)
{
    if (connection_is_congested(channel->connection) || channel->awaits_close_ok)
        return;
    if (channel->state == CHANNEL_CLOSED)
        poller_wake_by(poller, channel->reopen.due_ms);
    else if (channel->state == CHANNEL_PREPARING && !channel->barriers_due)
        poller_wake_by(poller, 0);
}

bool channel_has_settled(const struct channel *channel)
{
    return channel->state == CHANNEL_READY || channel->error.kind;
}

void channel_prepare_again(struct channel *channel)
{
    channel->reopen = (struct backoff){0};
    if (channel->state == CHANNEL_READY)
        start_preparing(channel);
}

void channel_repair(struct channel *channel)
{
    if (channel->state == CHANNEL_READY && channel->may_declare) {
        channel->memory.has_declared = false;
        start_preparing(channel);
    }
}

void channel_restart(struct channel *channel)
{
    channel_send(channel, AMQP_CHANNEL_CLOSE_METHOD,
                 &(amqp_channel_close_t){AMQP_REPLY_SUCCESS, amqp_cstring_bytes(""), 0, 0});
    channel->state = CHANNEL_CLOSED;
    channel->awaits_close_ok = true;
}
