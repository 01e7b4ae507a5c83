#include "uplink/uplink.h"

#include "base/units.h"
#include "runtime/report.h"
#include "uplink/agent_connection.h"
#include "uplink/certificate_watch.h"
#include "uplink/refusals.h"

#include <stdlib.h>

/* How things stood when the last pause between tries began. */
struct pause_start {
    int64_t uptime_ms;
    uint64_t spent_bytes; /* in this run */
    uint64_t high_mark;
};

struct uplink {
    struct uplink_services usual_services;
    struct uplink_services services;     /* the same, except in a trial */
    struct agent_connection *connection; /* NULL between two connections */
    bool is_stopping;

    size_t url_index;
    size_t urls_failed; /* since the last pause */
    struct backoff reconnect;
    struct pause_start paused;
    struct refusals refusals;

    struct broker_memory memory;
    int64_t widen_checks_ms; /* when to try again the checks that the broker has refused */
    struct command_consumers *consumers;

    struct uploads uploads;
    enum reach reach;
    int64_t closed_batches_for_ms; /* the next upload's time as it was then; 0 between uploads */
    bool has_new_reach;            /* or the budget has just been spent or renewed */
    struct trouble_log troubles;
    struct certificate_watch certificates;

    struct byte_budget budget;
    uint64_t tally_bytes; /* on the wire, and not yet in the budget */
    bool is_spent;        /* as the log last said */
};

static int64_t now_ms(const struct uplink *uplink)
{
    return uplink->services.clock->uptime_ms();
}

static void load_budget(struct uplink *uplink)
{
    if (TARRY_WITH_BYTE_BUDGET)
        uplink->budget = byte_budget_load(uplink->services.counters,
                                          &uplink->services.config->upload, now_ms(uplink));
}

static bool is_on_trial(const struct uplink *uplink)
{
    return TARRY_WITH_PUSH && uplink->services.trial_kind != TRIAL_NONE;
}

static void note_own_certificate(struct uplink *uplink)
{
    const struct uplink_services *services = &uplink->services;
    if (TARRY_WITH_CERTIFICATE_ENDS && !is_on_trial(uplink))
        certificate_watch_note(&uplink->certificates, services->counters, CERTIFICATE_CLIENT,
                               credentials_certificate_end_ms(services->credentials));
}

bool uplink_open(struct uplink **uplink, const struct uplink_services *services,
                 struct error *error)
{
    *uplink = malloc(sizeof **uplink);
    if (!*uplink)
        return FAIL_MEMORY(error);
    **uplink =
        (struct uplink){.usual_services = *services, .services = *services, .reach = REACH_ALL};
    load_budget(*uplink);
    note_own_certificate(*uplink);
    (*uplink)->consumers = command_consumers_open(&(*uplink)->services, &(*uplink)->troubles);
    if (!(*uplink)->consumers)
        return FAIL_MEMORY(error);
    return true;
}

static const struct broker_settings *settings_of(const struct uplink *uplink)
{
    return &uplink->services.config->broker;
}

static const struct url *url_of(const struct uplink *uplink)
{
    return &settings_of(uplink)->urls.items[uplink->url_index];
}

bool uplink_is_connected(const struct uplink *uplink)
{
    return uplink->connection && agent_connection_is_up(uplink->connection);
}

static void end_connection(struct uplink *uplink)
{
    if (connection_has_logged_in(agent_connection_amqp(uplink->connection)))
        refusals_reset(&uplink->refusals);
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

static void update_budget(struct uplink *uplink)
{
    if (!TARRY_WITH_BYTE_BUDGET)
        return;
    byte_budget_advance(&uplink->budget, timekeeper_now(uplink->services.timekeeper));
    byte_budget_spend(&uplink->budget, uplink->tally_bytes);
    uplink->tally_bytes = 0;
    byte_budget_store(&uplink->budget, uplink->services.counters);
}

void uplink_reset(struct uplink *uplink)
{
    hang_up(uplink);
    trouble_log_end(&uplink->troubles);
    command_consumers_reset(uplink->consumers);
    update_budget(uplink);
    *uplink = (struct uplink){
        .usual_services = uplink->usual_services,
        .services = uplink->usual_services,
        .consumers = uplink->consumers,
        .reach = REACH_ALL,
        .troubles = uplink->troubles,
        .certificates = uplink->certificates,
        .is_spent = uplink->is_spent,
    };
    load_budget(uplink);
}

void uplink_begin_trial(struct uplink *uplink, enum trial_kind kind, const struct config *config,
                        struct credentials *credentials)
{
    uplink_reset(uplink);
    uplink->services.trial_kind = kind;
    uplink->services.config = config;
    uplink->services.credentials = credentials;
}

enum progress uplink_trial_progress(const struct uplink *uplink, struct error *error)
{
    const struct error *trouble = trouble_log_current(&uplink->troubles);
    const char *alarm = NULL;
    if (uplink->connection)
        alarm = connection_blocked_reason(agent_connection_amqp(uplink->connection));
    if (alarm)
        error_set(error, ERROR_BROKER_BLOCKED, "the broker takes no messages for now: %s", alarm);
    else if (trouble)
        *error = *trouble;
    else
        error_set(error, ERROR_UNAVAILABLE, "%s has not answered in time",
                  url_endpoint(url_of(uplink)).text);
    return uplink->connection ? agent_connection_trial_progress(uplink->connection, error)
                              : PROGRESS_WAITING;
}

void uplink_stop(struct uplink *uplink)
{
    uplink->is_stopping = true;
}

void uplink_reconnect_at_once(struct uplink *uplink)
{
    backoff_reset(&uplink->reconnect);
    refusals_reset(&uplink->refusals);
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

static void pause_tries(struct uplink *uplink)
{
    uint64_t spent_bytes = uplink->budget.run_bytes + uplink->tally_bytes;
    uint64_t cost_bytes = spent_bytes - uplink->paused.spent_bytes;
    backoff_pause(&uplink->reconnect, now_ms(uplink),
                  byte_budget_longest_pause_ms(&uplink->budget, cost_bytes));
    uplink->paused = (struct pause_start){
        .uptime_ms = now_ms(uplink),
        .spent_bytes = spent_bytes,
        .high_mark = spool_high_mark(uplink->services.spool),
    };
}

/* A new high-priority message waits no longer than it would with no budget. */
static int64_t pause_end_ms(const struct uplink *uplink)
{
    int64_t usual_end_ms = uplink->paused.uptime_ms + MINUTE_MS;
    if (!TARRY_WITH_BYTE_BUDGET || uplink->reconnect.due_ms <= usual_end_ms)
        return uplink->reconnect.due_ms;
    uint64_t high_mark = spool_high_mark(uplink->services.spool);
    bool has_new_high = high_mark && high_mark != uplink->paused.high_mark;
    return has_new_high ? usual_end_ms : uplink->reconnect.due_ms;
}

static void start_connection(struct uplink *uplink)
{
    const struct uplink_services *services = &uplink->services;
    if (TARRY_WITH_BYTE_BUDGET)
        refusals_note_try(&uplink->refusals, services->config, spool_high_mark(services->spool),
                          now_ms(uplink));
    struct error error;
    if (!credentials_refresh(services->credentials, settings_of(uplink),
                             services->timekeeper->trusted, &error))
        trouble_log_add(&uplink->troubles, &error);
    widen_checks_if_due(uplink);
    uplink->connection =
        agent_connection_open(services, url_of(uplink), &uplink->memory, uplink->consumers,
                              &uplink->troubles, &uplink->tally_bytes);
    if (!uplink->connection)
        pause_tries(uplink);
}

static void go_to_next_url(struct uplink *uplink, bool had_logged_in)
{
    size_t url_count = settings_of(uplink)->urls.count;
    uplink->url_index = (uplink->url_index + 1) % url_count;
    uplink->urls_failed++;
    /* A whole fleet loses its connections in the same moment, so that always takes a pause. */
    if (had_logged_in || uplink->urls_failed >= url_count) {
        uplink->urls_failed = 0;
        pause_tries(uplink);
    }
}

static void fail_over(struct uplink *uplink, struct error error)
{
    const struct connection *amqp = agent_connection_amqp(uplink->connection);
    bool had_logged_in = connection_has_logged_in(amqp);
    bool was_refused = connection_was_refused(amqp);
    bool was_password_refused = was_refused && error.kind == ERROR_FORBIDDEN &&
                                connection_furthest_stage(amqp) == CONNECT_LOGIN &&
                                url_of(uplink)->user;
    if (agent_connection_has_worked(uplink->connection)) {
        /* Past the limit, a link that keeps dropping must not cost a handshake each time. */
        if (!byte_budget_is_spent(&uplink->budget))
            backoff_reset(&uplink->reconnect);
        trouble_log_end(&uplink->troubles);
    }
    end_connection(uplink);
    error_prefix(&error, had_logged_in ? "lost the connection to %s" : "cannot connect to %s",
                 url_endpoint(url_of(uplink)).text);
    trouble_log_add(&uplink->troubles, &error);
    if (TARRY_WITH_PUSH && was_password_refused &&
        credentials_try_next_spare(uplink->services.credentials, settings_of(uplink)))
        return;
    if (TARRY_WITH_BYTE_BUDGET && was_refused)
        refusals_add(&uplink->refusals, uplink->services.config, uplink->url_index, now_ms(uplink));
    go_to_next_url(uplink, had_logged_in);
}

static void close_until_next_upload(struct uplink *uplink)
{
    if (uplink_is_connected(uplink))
        trouble_log_end(&uplink->troubles);
    hang_up(uplink);
    update_budget(uplink);
    uplink->urls_failed = 0;
    backoff_reset(&uplink->reconnect);
    spool_retry_at_once(uplink->services.spool);
    report("the link is closed until the next upload");
}

/* Returns whether the budget has just been spent or renewed. */
static bool report_budget_change(struct uplink *uplink)
{
    if (!TARRY_WITH_BYTE_BUDGET || uplink->is_spent == byte_budget_is_spent(&uplink->budget))
        return false;
    uplink->is_spent = !uplink->is_spent;
    if (uplink->is_spent)
        report("this month's %s are spent, so only high-priority messages and commands are sent",
               units_format_size(uplink->services.config->upload.monthly_bytes).text);
    else
        report("the month's bytes are no longer spent, so all messages are sent again");
    return true;
}

/* Once the budget is spent, only commands are a reason to open the link for an upload. */
static bool has_nothing_to_upload(const struct uplink *uplink)
{
    const struct uplink_services *services = &uplink->services;
    return byte_budget_is_spent(&uplink->budget) && !services->config->commands.handlers &&
           !spool_count(services->spool, TARGET_COMMANDS);
}

/* An upload takes the readings that wait for their batch, or they would wait for another. It closes
 * the batches only once it has connected, so that an outage does not leave many small ones. */
static void close_batches_once_in_an_upload(struct uplink *uplink)
{
    const struct upload_settings *settings = &uplink->services.config->upload;
    bool is_metered = settings->interval_ms || settings->windows.count;
    if (!is_metered || uplink->reach != REACH_ALL || byte_budget_is_spent(&uplink->budget)) {
        uplink->closed_batches_for_ms = 0;
    } else if (uplink_is_connected(uplink) &&
               uplink->closed_batches_for_ms != uplink->uploads.due_ms) {
        uplink->closed_batches_for_ms = uplink->uploads.due_ms;
        spool_close_batches(uplink->services.spool);
    }
}

static bool is_always_open(const struct uplink *uplink)
{
    return !(TARRY_WITH_UPLOAD_TIMES || TARRY_WITH_BYTE_BUDGET) || is_on_trial(uplink);
}

static void follow_uploads(struct uplink *uplink)
{
    const struct uplink_services *services = &uplink->services;
    if (is_always_open(uplink))
        return;
    struct traffic traffic = {0};
    if (uplink->connection)
        traffic = agent_connection_traffic(uplink->connection);
    if (TARRY_WITH_BATCHES) {
        close_batches_once_in_an_upload(uplink);
        traffic.has_more |= spool_is_closing_batches(services->spool);
    }
    traffic.high_mark = spool_high_mark(services->spool);
    /* A link that is open stays so for a while, or frequent alarms would each cost a connection. */
    traffic.skips_uploads = has_nothing_to_upload(uplink) &&
                            (!traffic.is_connected || agent_connection_is_idle(uplink->connection));

    enum reach before = uplink->reach;
    uplink->reach =
        uploads_decide(&uplink->uploads, &services->config->upload, services->config->id,
                       timekeeper_now(services->timekeeper), traffic);
    uplink->has_new_reach = uplink->reach != before;
    if (uplink->has_new_reach && uplink->reach == REACH_NONE)
        close_until_next_upload(uplink);
}

static void follow_refusals(struct uplink *uplink)
{
    const struct uplink_services *services = &uplink->services;
    if (refusals_step(&uplink->refusals, services->config, spool_high_mark(services->spool),
                      now_ms(uplink)))
        backoff_reset(&uplink->reconnect);
}

static bool wants_connection(const struct uplink *uplink)
{
    if (uplink->connection || uplink->is_stopping)
        return false;
    return is_always_open(uplink) ||
           (uploads_have_decided(&uplink->uploads) && uplink->reach != REACH_NONE);
}

/* Returns the uptime at which to go on with the next URL, or INT64_MAX. */
static int64_t next_try_ms(const struct uplink *uplink)
{
    if (!wants_connection(uplink) ||
        refusals_hold_back_all(&uplink->refusals, uplink->services.config))
        return INT64_MAX;
    return pause_end_ms(uplink);
}

void uplink_read(struct uplink *uplink)
{
    if (TARRY_WITH_BYTE_BUDGET && wants_connection(uplink))
        follow_refusals(uplink);
    if (now_ms(uplink) >= next_try_ms(uplink)) {
        if (refusals_hold_back(&uplink->refusals, uplink->url_index))
            go_to_next_url(uplink, false);
        else
            start_connection(uplink);
    }
    if (uplink->connection)
        agent_connection_read(uplink->connection);
}

static void follow_certificates(struct uplink *uplink)
{
    struct counters *counters = uplink->services.counters;
    note_own_certificate(uplink);
    if (uplink_is_connected(uplink)) {
        const struct certificate_ends *ends =
            connection_certificate_ends(agent_connection_amqp(uplink->connection));
        certificate_watch_note(&uplink->certificates, counters, CERTIFICATE_BROKER,
                               ends->ms[CERTIFICATE_BROKER]);
        certificate_watch_note(&uplink->certificates, counters, CERTIFICATE_CA,
                               ends->ms[CERTIFICATE_CA]);
    }
    certificate_watch_step(&uplink->certificates, counters, now_ms(uplink));
}

void uplink_write(struct uplink *uplink)
{
    if (uplink->connection) {
        agent_connection_write(uplink->connection, uplink->reach,
                               byte_budget_left_bytes(&uplink->budget), uplink->is_stopping);
        const struct error *error = connection_error(agent_connection_amqp(uplink->connection));
        if (error)
            fail_over(uplink, *error);
        else if (command_consumers_need_new_connection(uplink->consumers))
            end_connection(uplink);
    }
    if (TARRY_WITH_CERTIFICATE_ENDS)
        follow_certificates(uplink);
    update_budget(uplink);
    bool has_new_budget = report_budget_change(uplink);
    uplink->has_new_reach = false;
    follow_uploads(uplink);
    uplink->has_new_reach |= has_new_budget;
}

void uplink_watch(const struct uplink *uplink, struct poller *poller)
{
    if (uplink->has_new_reach)
        poller_wake_by(poller, 0);
    if (!is_always_open(uplink))
        uploads_watch(&uplink->uploads, poller);
    byte_budget_watch(&uplink->budget, poller);
    poller_wake_by(poller, next_try_ms(uplink));
    if (uplink->connection)
        agent_connection_watch(uplink->connection, uplink->reach, uplink->is_stopping, poller);
    if (TARRY_WITH_BYTE_BUDGET && wants_connection(uplink))
        refusals_watch(&uplink->refusals, poller);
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
        .is_connected = uplink_is_connected(uplink),
        .url = url_of(uplink),
        .last_error = trouble_log_last(&uplink->troubles),
        .stuck_commands = command_consumers_stuck(uplink->consumers),
        .upload_in_ms = -1,
        .login_in_ms = -1,
        .budget = &uplink->budget,
    };
    if (uplink->connection)
        status.blocked = connection_blocked_reason(agent_connection_amqp(uplink->connection));
    for (enum target target = 0; TARRY_WITH_STUCK_MESSAGES && target < TARGET_COUNT; target++)
        status.stuck_message_count +=
            outbox_list_stuck(spool_outbox(uplink->services.spool, target),
                              status.stuck_messages + status.stuck_message_count);

    struct instant now = timekeeper_now(uplink->services.timekeeper);
    if (TARRY_WITH_BYTE_BUDGET && uplink->reach == REACH_NONE && has_nothing_to_upload(uplink))
        status.upload_in_ms = byte_budget_remaining_ms(&uplink->budget, now);
    else if (TARRY_WITH_UPLOAD_TIMES && uplink->reach == REACH_NONE)
        status.upload_in_ms = uploads_remaining_ms(&uplink->uploads, now);
    else if (refusals_hold_back_all(&uplink->refusals, uplink->services.config))
        status.login_in_ms = uplink->refusals.pause.due_ms - now.uptime_ms;
    return status;
}
