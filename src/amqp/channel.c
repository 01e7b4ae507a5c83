#include "amqp/channel.h"

#include "amqp/close_reason.h"
#include "amqp/declare.h"
#include "base/units.h"

enum {
    STEPS_IN_A_CHECKPOINT = 16,
};

void channel_open(struct channel *channel, struct connection *connection, uint16_t number,
                  const struct channel_plan *plan, struct channel_memory memory)
{
    *channel = (struct channel){
        .connection = connection,
        .number = number,
        .plan = *plan,
        .memory = memory,
        .state = CHANNEL_CLOSED,
    };
}

const struct channel_plan *channel_plan(const struct channel *channel)
{
    return &channel->plan;
}

const struct channel_memory *channel_memory(const struct channel *channel)
{
    return &channel->memory;
}

bool channel_is_ready(const struct channel *channel)
{
    return channel->state == CHANNEL_READY;
}

bool channel_is_preparing(const struct channel *channel)
{
    return channel->state == CHANNEL_DECLARING || channel->state == CHANNEL_BEFORE_PROBE ||
           channel->state == CHANNEL_PROBING || channel->state == CHANNEL_FINISHING;
}

const struct error *channel_error(const struct channel *channel)
{
    return channel->error.kind != ERROR_NONE ? &channel->error : NULL;
}

bool channel_keeps_failing(const struct channel *channel, int64_t pause_ms)
{
    return channel->reopen.ceiling_ms > pause_ms;
}

void channel_send(const struct channel *channel, amqp_method_number_t method, void *fields)
{
    connection_send(channel->connection, channel->number, method, fields);
}

void channel_send_consume(const struct channel *channel, const char *queue)
{
    amqp_basic_consume_t consume = {
        .queue = amqp_cstring_bytes(queue),
        .consumer_tag = amqp_cstring_bytes(""),
        .no_ack = !channel->plan.prefetch,
    };
    channel_send(channel, AMQP_BASIC_CONSUME_METHOD, &consume);
}

void channel_send_ack(const struct channel *channel, uint64_t tag)
{
    channel_send(channel, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){.delivery_tag = tag});
}

void channel_send_properties(const struct channel *channel, amqp_basic_properties_t *properties,
                             uint64_t body_size)
{
    const amqp_frame_t frame = {
        .frame_type = AMQP_FRAME_HEADER,
        .channel = channel->number,
        .payload.properties = {.class_id = AMQP_BASIC_CLASS,
                               .body_size = body_size,
                               .decoded = properties},
    };
    connection_send_frame(channel->connection, &frame);
}

void channel_send_body(const struct channel *channel, struct span part)
{
    const amqp_frame_t frame = {
        .frame_type = AMQP_FRAME_BODY,
        .channel = channel->number,
        .payload.body_fragment = amqp_from_span(part),
    };
    connection_send_frame(channel->connection, &frame);
}

void channel_send_whole_body(const struct channel *channel, struct span body)
{
    while (body.size) {
        struct span part = span_at_most(body, connection_body_part_bytes(channel->connection));
        channel_send_body(channel, part);
        body = span_after(body, part.size);
    }
}

static void send_barrier(const struct channel *channel)
{
    channel_send(channel, AMQP_BASIC_QOS_METHOD,
                 &(amqp_basic_qos_t){.prefetch_count = channel->plan.prefetch});
}

void channel_send_barrier(struct channel *channel)
{
    send_barrier(channel);
    channel->owner_barrier_count++;
}

static void send_at_once(void *context, const struct declaration *declaration)
{
    const struct channel *channel = context;
    bool is_check = declaration->mode == DECLARE_CHECK;
    if (!is_check || channel_memory_may_check(&channel->memory, declaration->scope))
        declare_send(channel->connection, channel->number, declaration, is_check);
}

struct declarer channel_declarer(struct channel *channel)
{
    return (struct declarer){.take = send_at_once, .context = channel};
}

static bool is_trying_own_settings(const struct channel *channel)
{
    return channel->plan.tries_own_settings && channel->plan.may_declare &&
           !channel->own_settings_failed && !channel->memory.differs;
}

static bool needs_probe(const struct channel *channel, const struct declaration *declaration)
{
    if (channel->found_missing)
        return false;
    if (declaration->mode == DECLARE_TRY_CHECK)
        return channel->memory.scope == declaration->scope;
    return declaration->mode == DECLARE_IF_MISSING && !is_trying_own_settings(channel);
}

static enum thoroughness thoroughness(const struct channel *channel)
{
    if (!channel->plan.may_declare)
        return TOPOLOGY_CHECK;
    if (channel->memory.has_declared)
        return TOPOLOGY_REBIND;
    return channel->plan.surveys_first && !channel->memory.is_lacking ? TOPOLOGY_SURVEY
                                                                      : TOPOLOGY_DECLARE;
}

/* An earlier connection has made this step. Nearly all of a ladder's bytes are in its queues and
 * their bindings by header. A queue that is still there shows that this is the same broker. */
static void repeat_briefly(struct channel *channel, const struct declaration *declaration)
{
    if (declaration->kind == BIND_QUEUE && declaration->arguments[0].name)
        return;
    declare_send(channel->connection, channel->number, declaration,
                 declaration->kind == DECLARE_QUEUE && declaration->mode == DECLARE_EXACTLY);
}

static void end_step(struct channel *channel)
{
    channel->found_missing = false;
    channel->steps_done++;
    if (channel->steps_done % STEPS_IN_A_CHECKPOINT == 0)
        send_barrier(channel);
}

/* A whole ladder would not fit the buffer. So each pass walks the topology from its start, steps
 * over what is done, and sends until it has to pause. */
struct pass {
    struct channel *channel;
    unsigned step_count;
    bool is_paused;
};

static void send_in_turn(void *context, const struct declaration *declaration)
{
    struct pass *pass = context;
    struct channel *channel = pass->channel;
    pass->step_count++;
    if (pass->step_count <= channel->steps_done || pass->is_paused)
        return;

    if (!connection_may_send(channel->connection, false)) {
        pass->is_paused = true;
    } else if (needs_probe(channel, declaration)) {
        /* The first barrier shows that a 404 is the probe's own. */
        send_barrier(channel);
        declare_send(channel->connection, channel->number, declaration, true);
        send_barrier(channel);
        channel->state = CHANNEL_BEFORE_PROBE;
        pass->is_paused = true;
    } else {
        if (channel->has_resumed && pass->step_count <= channel->memory.steps_proved)
            repeat_briefly(channel, declaration);
        else if (declaration->mode != DECLARE_TRY_CHECK)
            send_at_once(channel, declaration);
        end_step(channel);
    }
}

static void start_declaring(struct channel *channel)
{
    channel->state = CHANNEL_DECLARING;
    if (channel->found_missing)
        return;
    channel->steps_done = 0;
    channel->checkpoints_answered = 0;
    channel->has_resumed =
        thoroughness(channel) == TOPOLOGY_DECLARE && channel->memory.steps_proved;
}

static void go_on_declaring(struct channel *channel)
{
    struct pass pass = {.channel = channel};
    struct topology topology = channel->plan.topology;
    topology.differs = channel->memory.differs;
    topology_walk(&topology, thoroughness(channel),
                  (struct declarer){.take = send_in_turn, .context = &pass});
    if (!pass.is_paused) {
        send_barrier(channel);
        channel->state = CHANNEL_FINISHING;
    }
}

static bool owes_close_ok(const struct channel *channel)
{
    return channel->state == CHANNEL_CLOSED_BY_BROKER || channel->state == CHANNEL_CLOSED_BY_BOTH;
}

void channel_pump(struct channel *channel)
{
    if (owes_close_ok(channel)) {
        channel_send(channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
        channel->state =
            channel->state == CHANNEL_CLOSED_BY_BOTH ? CHANNEL_CLOSING : CHANNEL_CLOSED;
    }
    if (channel->state == CHANNEL_CLOSED &&
        connection_now_ms(channel->connection) >= channel->reopen.due_ms) {
        channel_send(channel, AMQP_CHANNEL_OPEN_METHOD,
                     &(amqp_channel_open_t){.out_of_band = amqp_cstring_bytes("")});
        if (channel->plan.confirms)
            channel_send(channel, AMQP_CONFIRM_SELECT_METHOD,
                         &(amqp_confirm_select_t){.nowait = true});
        channel->owner_barrier_count = 0;
        start_declaring(channel);
    }
    if (channel->state == CHANNEL_DECLARING)
        go_on_declaring(channel);
}

static void take_checkpoint(struct channel *channel)
{
    channel->checkpoints_answered++;
    unsigned step_count = channel->checkpoints_answered * STEPS_IN_A_CHECKPOINT;
    if (thoroughness(channel) == TOPOLOGY_DECLARE && step_count > channel->memory.steps_proved)
        channel->memory.steps_proved = step_count;
}

static void get_ready(struct channel *channel)
{
    if (thoroughness(channel) == TOPOLOGY_DECLARE)
        channel->memory.matched = ladder_checks_of_everything();
    channel->state = CHANNEL_READY;
    channel->memory.has_declared = true;
    channel->memory.is_lacking = false;
    channel->memory.steps_proved = 0;
    channel->own_settings_failed = false;
    channel->error.kind = ERROR_NONE;
}

/* Barriers are answered in the order in which they were sent. Returns whether this one was the
 * channel's own. */
static bool take_barrier(struct channel *channel)
{
    if (channel->owner_barrier_count) {
        channel->owner_barrier_count--;
        return false;
    }
    if (!channel_is_preparing(channel))
        return false;
    if (channel->checkpoints_answered < channel->steps_done / STEPS_IN_A_CHECKPOINT) {
        take_checkpoint(channel);
    } else if (channel->state == CHANNEL_BEFORE_PROBE) {
        channel->state = CHANNEL_PROBING;
    } else if (channel->state == CHANNEL_PROBING) {
        channel->state = CHANNEL_DECLARING;
        end_step(channel);
    } else if (channel->state == CHANNEL_FINISHING) {
        get_ready(channel);
    }
    return true;
}

static const char *advice(const struct channel *channel, uint16_t reply_code, bool was_preparing)
{
    const struct channel_plan *plan = &channel->plan;
    if (reply_code == AMQP_NOT_FOUND && !plan->configured_declare)
        return "; declare = no, so an administrator has to run tarry setup";
    if (reply_code == AMQP_ACCESS_REFUSED && was_preparing && !plan->topology.temporary &&
        plan->configured_declare)
        return "; a login that may not declare needs declare = no, after tarry setup";
    return "";
}

/* Returns whether the channel can go on at once in another way, so that the close is no failure. */
static bool adapt(struct channel *channel, const amqp_channel_close_t *close, bool was_preparing)
{
    if (channel->found_missing)
        return true;
    bool was_checking = thoroughness(channel) != TOPOLOGY_DECLARE || channel->has_resumed;
    channel->memory.steps_proved = 0;
    if (close->reply_code == AMQP_NOT_FOUND) {
        /* What a check finds missing is declared at once. */
        channel->memory.has_declared = false;
        channel->memory.is_lacking = true;
        return was_preparing && was_checking && channel->plan.may_declare;
    }
    amqp_method_number_t method = (amqp_method_number_t)close->class_id << 16 | close->method_id;
    if (method != AMQP_EXCHANGE_DECLARE_METHOD && method != AMQP_QUEUE_DECLARE_METHOD)
        return false;
    if (was_preparing && is_trying_own_settings(channel)) {
        channel->own_settings_failed = true;
        channel->memory.differs = method == AMQP_EXCHANGE_DECLARE_METHOD;
        return true;
    }
    /* Brokers differ in the permission that a check needs, so a refusal is how to find out. */
    if (close->reply_code == AMQP_ACCESS_REFUSED && !channel->plan.may_declare &&
        !channel->plan.topology.is_queue_alone)
        return channel_memory_narrow_checks(&channel->memory);
    return false;
}

static enum channel_event take_close(struct channel *channel, const amqp_channel_close_t *close)
{
    bool was_preparing = channel_is_preparing(channel);
    channel->found_missing =
        close->reply_code == AMQP_NOT_FOUND && channel->state == CHANNEL_PROBING;
    channel->state =
        channel->state == CHANNEL_CLOSING ? CHANNEL_CLOSED_BY_BOTH : CHANNEL_CLOSED_BY_BROKER;
    if (adapt(channel, close, was_preparing))
        return CHANNEL_REOPENING;

    /* Using the destination as it is has not helped, so its settings were not the cause. */
    if (channel->own_settings_failed) {
        channel->own_settings_failed = false;
        channel->memory.differs = false;
    }
    close_reason_of_channel(close, advice(channel, close->reply_code, was_preparing),
                            &channel->error);
    backoff_pause(&channel->reopen, connection_now_ms(channel->connection), MINUTE_MS);
    return CHANNEL_FAILED;
}

static void take_close_ok(struct channel *channel)
{
    if (channel->state == CHANNEL_CLOSING)
        channel->state = CHANNEL_CLOSED;
    else if (channel->state == CHANNEL_CLOSED_BY_BOTH)
        channel->state = CHANNEL_CLOSED_BY_BROKER;
}

enum channel_event channel_take(struct channel *channel, const struct frame *frame)
{
    if (frame->method == AMQP_CHANNEL_CLOSE_METHOD)
        return take_close(channel, frame->fields);
    if (frame->method == AMQP_CHANNEL_CLOSE_OK_METHOD)
        take_close_ok(channel);
    if (frame->method == CHANNEL_BARRIER_ANSWER && take_barrier(channel))
        return CHANNEL_NO_EVENT;
    bool is_open = channel_is_ready(channel) || channel_is_preparing(channel);
    return is_open ? CHANNEL_FRAME : CHANNEL_NO_EVENT;
}

void channel_watch(const struct channel *channel, struct poller *poller)
{
    if (connection_is_congested(channel->connection))
        return;
    if (channel->state == CHANNEL_CLOSED)
        poller_wake_by(poller, channel->reopen.due_ms);
    else if (owes_close_ok(channel) || (channel->state == CHANNEL_DECLARING &&
                                        !connection_is_held_back(channel->connection, false)))
        poller_wake_by(poller, 0);
}

void channel_change_plan(struct channel *channel, const struct channel_plan *plan,
                         struct channel_memory memory)
{
    channel->plan = *plan;
    channel->memory = memory;
    backoff_reset(&channel->reopen);
    if (channel->state == CHANNEL_READY)
        start_declaring(channel);
}

void channel_repair(struct channel *channel)
{
    if (channel->state == CHANNEL_READY && channel->plan.may_declare) {
        channel->memory.has_declared = false;
        channel->memory.is_lacking = true;
        start_declaring(channel);
    }
}

void channel_note_matched(struct channel *channel, const struct ladder_checks *checks)
{
    ladder_checks_add(&channel->memory.matched, checks);
}

void channel_restart(struct channel *channel, uint16_t prefetch)
{
    amqp_channel_close_t close = {.reply_code = AMQP_REPLY_SUCCESS,
                                  .reply_text = amqp_cstring_bytes("")};
    channel_send(channel, AMQP_CHANNEL_CLOSE_METHOD, &close);
    channel->state = CHANNEL_CLOSING;
    channel->plan.prefetch = prefetch;
}

void channel_reset_pause(struct channel *channel)
{
    backoff_reset(&channel->reopen);
}

void channel_pause_briefly(struct channel *channel)
{
    backoff_reset(&channel->reopen);
    backoff_pause(&channel->reopen, connection_now_ms(channel->connection), SECOND_MS);
}
