#include "uplink/uplink.h"

#include "base/units.h"
#include "runtime/report.h"
#include "uplink/agent_connection.h"

#include <stdlib.h>

struct uplink {
    struct uplink_services services;
    struct agent_connection *connection; /* NULL between two connections */
    bool is_stopping;

    size_t url_index;
    size_t urls_failed; /* since the last pause */
    struct backoff reconnect;

    struct broker_memory memory;
    int64_t widen_checks_ms; /* when to try again the checks that the broker has refused */
    struct command_consumers *consumers;

    struct uploads uploads;
    enum reach reach;
    bool has_new_reach;
    struct trouble_log troubles;
};

bool uplink_open(struct uplink **uplink, const struct uplink_services *services,
                 struct error *error)
{
    *uplink = malloc(sizeof **uplink);
    if (!*uplink)
        return FAIL_MEMORY(error);
    **uplink = (struct uplink){.services = *services, .reach = REACH_ALL};
    (*uplink)->consumers = command_consumers_open(&(*uplink)->services, &(*uplink)->troubles);
    if (!(*uplink)->consumers)
        return FAIL_MEMORY(error);
    return true;
}

static int64_t now_ms(const struct uplink *uplink)
{
    return uplink->services.clock->uptime_ms();
}

static const struct broker_settings *settings_of(const struct uplink *uplink)
{
    return &uplink->services.config->broker;
}

static const struct url *url_of(const struct uplink *uplink)
{
    return &settings_of(uplink)->urls.items[uplink->url_index];
}

static bool is_connected(const struct uplink *uplink)
{
    return uplink->connection && agent_connection_is_up(uplink->connection);
}

static void end_connection(struct uplink *uplink)
{
    uplink->memory = agent_connection_close(uplink->connection);
    uplink->connection = NULL;
}

static void hang_up(struct uplink *uplink)
{
    if (!uplink->connection)
        return;
    agent_connection_hang_up(uplink->connection);
    end_connection(uplink);
}

void uplink_close(struct uplink *uplink)
{
    if (!uplink)
        return;
    hang_up(uplink);
    command_consumers_close(uplink->consumers);
    free(uplink);
}

void uplink_reset(struct uplink *uplink)
{
    hang_up(uplink);
    trouble_log_end(&uplink->troubles);
    command_consumers_reset(uplink->consumers);
    *uplink = (struct uplink){
        .services = uplink->services,
        .consumers = uplink->consumers,
        .reach = REACH_ALL,
        .troubles = uplink->troubles,
    };
}

void uplink_stop(struct uplink *uplink)
{
    uplink->is_stopping = true;
}

void uplink_reconnect_at_once(struct uplink *uplink)
{
    backoff_reset(&uplink->reconnect);
}

void uplink_note_earlier_run(struct uplink *uplink)
{
    command_consumers_note_earlier_run(uplink->consumers);
}

void uplink_set_last_error(struct uplink *uplink, const struct error *error)
{
    trouble_log_remember(&uplink->troubles, error);
}

/* The broker logs each check or channel that it refuses, so they are tried again once a day. */
static void widen_checks_if_due(struct uplink *uplink)
{
    if (now_ms(uplink) < uplink->widen_checks_ms)
        return;
    uplink->widen_checks_ms = now_ms(uplink) + DAY_MS;
    for (enum target target = 0; target < TARGET_COUNT; target++)
        channel_memory_widen_checks(&uplink->memory.publishers[target]);
    command_consumers_widen_checks(uplink->consumers);
    uplink->memory.last_channel = 0;
}

static void start_connection(struct uplink *uplink)
{
    struct error error;
    if (!credentials_refresh(uplink->services.credentials, settings_of(uplink), &error))
        trouble_log_add(&uplink->troubles, &error);
    widen_checks_if_due(uplink);
    uplink->connection = agent_connection_open(&uplink->services, url_of(uplink), &uplink->memory,
                                               uplink->consumers, &uplink->troubles);
    if (!uplink->connection)
        backoff_pause(&uplink->reconnect, now_ms(uplink), MINUTE_MS);
}

static void fail_over(struct uplink *uplink, struct error error)
{
    bool had_logged_in = connection_has_logged_in(agent_connection_amqp(uplink->connection));
    if (agent_connection_has_worked(uplink->connection)) {
        backoff_reset(&uplink->reconnect);
        trouble_log_end(&uplink->troubles);
    }
    end_connection(uplink);
    error_prefix(&error, had_logged_in ? "lost the connection to %s" : "cannot connect to %s",
                 url_endpoint(url_of(uplink)).text);
    trouble_log_add(&uplink->troubles, &error);

    size_t url_count = settings_of(uplink)->urls.count;
    uplink->url_index = (uplink->url_index + 1) % url_count;
    uplink->urls_failed++;
    /* A whole fleet loses its connections in the same moment, so that always takes a pause. */
    if (had_logged_in || uplink->urls_failed >= url_count) {
        uplink->urls_failed = 0;
        backoff_pause(&uplink->reconnect, now_ms(uplink), MINUTE_MS);
    }
}

static void close_until_next_upload(struct uplink *uplink)
{
    if (is_connected(uplink))
        trouble_log_end(&uplink->troubles);
    hang_up(uplink);
    backoff_reset(&uplink->reconnect);
    spool_retry_at_once(uplink->services.spool);
    report("the link is closed until the next upload");
}

static void follow_uploads(struct uplink *uplink)
{
    const struct uplink_services *services = &uplink->services;
    struct traffic traffic = {0};
    if (uplink->connection)
        traffic = agent_connection_traffic(uplink->connection);
    traffic.high_mark = spool_high_mark(services->spool);

    enum reach before = uplink->reach;
    uplink->reach =
        uploads_decide(&uplink->uploads, &services->config->upload, services->config->id,
                       timekeeper_now(services->timekeeper), traffic);
    uplink->has_new_reach = uplink->reach != before;
    if (uplink->has_new_reach && uplink->reach == REACH_NONE)
        close_until_next_upload(uplink);
}

static bool wants_connection(const struct uplink *uplink)
{
    return !uplink->is_stopping && uploads_have_decided(&uplink->uploads) &&
           uplink->reach != REACH_NONE;
}

void uplink_read(struct uplink *uplink)
{
    if (!uplink->connection && wants_connection(uplink) &&
        now_ms(uplink) >= uplink->reconnect.due_ms)
        start_connection(uplink);
    if (uplink->connection)
        agent_connection_read(uplink->connection);
}

void uplink_write(struct uplink *uplink)
{
    if (uplink->connection) {
        agent_connection_write(uplink->connection, uplink->reach, uplink->is_stopping);
        const struct error *error = connection_error(agent_connection_amqp(uplink->connection));
        if (error)
            fail_over(uplink, *error);
        else if (command_consumers_need_new_connection(uplink->consumers))
            end_connection(uplink);
    }
    follow_uploads(uplink);
}

void uplink_watch(const struct uplink *uplink, struct poller *poller)
{
    if (uplink->has_new_reach)
        poller_wake_by(poller, 0);
    uploads_watch(&uplink->uploads, poller);
    if (uplink->connection)
        agent_connection_watch(uplink->connection, uplink->reach, uplink->is_stopping, poller);
    else if (wants_connection(uplink))
        poller_wake_by(poller, uplink->reconnect.due_ms);
}

bool uplink_awaits_confirms(const struct uplink *uplink)
{
    for (enum target target = 0; target < TARGET_COUNT; target++)
        if (outbox_has_any_flights(spool_outbox(uplink->services.spool, target)))
            return true;
    return false;
}

struct uplink_status uplink_status(const struct uplink *uplink)
{
    struct uplink_status status = {
        .is_connected = is_connected(uplink),
        .url = url_of(uplink),
        .last_error = trouble_log_last(&uplink->troubles),
        .stuck_commands = command_consumers_stuck(uplink->consumers),
        .upload_in_ms = -1,
    };
    if (uplink->connection)
        status.blocked = connection_blocked_reason(agent_connection_amqp(uplink->connection));
    for (enum target target = 0; target < TARGET_COUNT; target++)
        status.stuck_message_count +=
            outbox_list_stuck(spool_outbox(uplink->services.spool, target),
                              status.stuck_messages + status.stuck_message_count);
    if (uplink->reach == REACH_NONE)
        status.upload_in_ms =
            uploads_remaining_ms(&uplink->uploads, timekeeper_now(uplink->services.timekeeper));
    return status;
}
