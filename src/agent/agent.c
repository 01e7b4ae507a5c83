#include "agent/agent.h"

#include "commands/command_service.h"
#include "control/local_server.h"
#include "control/status.h"
#include "drop/importer.h"
#include "platform/alarm.h"
#include "platform/clock.h"
#include "platform/file.h"
#include "platform/folder.h"
#include "platform/process.h"
#include "platform/signals.h"
#include "platform/supervisor.h"
#include "runtime/report.h"
#include "schedule/scheduler.h"
#include "spool/expiry.h"
#include "uplink/uplink.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* For confirms that are on their way, and a handler that is ending. */
    STOP_GRACE_MS = 1000,
    /* No event tells that the clock has been set, so it is polled while something waits for it. */
    CLOCK_POLL_MS = 1000,
};

struct agent {
    struct credentials credentials;
    struct state_dir state;
    struct timekeeper timekeeper;
    struct importer importer;
    struct uplink link;
    struct scheduler scheduler;
    struct inquiry inquiry;
    struct supervisor supervisor;
    int signals;
    int alarm;
    int64_t stop_by_ms; /* 0 until it is told to stop */
    bool starts_again;
    struct local_server intake;
    struct spool spool;
    struct command_service desk;
};

static bool same_text(const char *left, const char *right)
{
    return span_is(span_of(left), right);
}

static bool can_replace(const struct config *old, const struct config *new, struct error *error)
{
    return (same_text(old->state_dir, new->state_dir) && same_text(old->socket, new->socket) &&
            same_text(old->group, new->group)) ||
           FAIL(error, ERROR_CONFIG, "a change of state_dir, socket or group takes a restart");
}

static void reload(struct agent *agent)
{
    struct credentials fresh;
    struct error error;
    if (!credentials_reload(&fresh, agent->credentials.config.path, &error) ||
        !can_replace(&agent->credentials.config, &fresh.config, &error)) {
        credentials_free(&fresh);
        error_prefix(&error, "the old configuration stays");
        report("%s", error_describe(&error).text);
        agent->link.troubles.last = error;
        return;
    }
    uplink_close(&agent->link);
    scheduler_configure(&agent->scheduler, &fresh.config);
    credentials_free(&agent->credentials);
    agent->credentials = fresh;
    spool_configure(&agent->spool, &agent->credentials.config);
    inbox_reconsider(&agent->desk.inbox);
    report("reloaded %s", fresh.config.path);
}

static void begin_stopping(struct agent *agent)
{
    agent->stop_by_ms = clock_uptime_ms() + STOP_GRACE_MS;
    local_server_close(&agent->intake);
    runner_stop(&agent->desk.runner);
    scheduler_close(&agent->scheduler);
    agent->link.is_stopping = true;
}

static void reap_children(struct agent *agent)
{
    int status;
    for (pid_t process; (process = process_reap(&status));) {
        runner_take_exit(&agent->desk.runner, process, status);
        scheduler_take_exit(&agent->scheduler, process, status);
    }
}

static void take_signals(struct agent *agent)
{
    for (int number; (number = signals_next(agent->signals));) {
        if (number == SIGTERM || number == SIGINT)
            agent->starts_again = false;
        if (number == SIGCHLD)
            reap_children(agent);
        if (number == SIGCHLD || agent->stop_by_ms)
            continue;
        if (number == SIGHUP)
            reload(agent);
        else
            begin_stopping(agent);
    }
}

static void start_again_if_state_is_gone(struct agent *agent)
{
    if (agent->stop_by_ms || !agent->spool.trouble.kind || !folder_is_removed(agent->state.spool))
        return;
    report("the spool's folder has been removed; starting again with an empty one");
    agent->starts_again = true;
    begin_stopping(agent);
}

static bool has_stopped(const struct agent *agent)
{
    bool busy = uplink_awaits_confirms(&agent->link) || agent->desk.runner.job_count;
    return agent->stop_by_ms && (!busy || clock_uptime_ms() >= agent->stop_by_ms);
}

static bool uplink_takes_messages(const struct uplink *link)
{
    return uplink_is_connected(link) || uplink_awaits_confirms(link);
}

static bool awaits_clock(struct agent *agent)
{
    /* Any backlog does: its messages get their dates if the clock is set before the next boot. */
    return !agent->timekeeper.trusted && (inbox_count_awaiting_clock(&agent->desk.inbox) ||
                                          scheduler_needs_clock(&agent->scheduler) ||
                                          agent->credentials.config.upload.windows.count ||
                                          spool_count(&agent->spool, TARGET_TELEMETRY) ||
                                          spool_count(&agent->spool, TARGET_COMMANDS));
}

/* For the first of all that is due at a time of day. */
static void set_alarm(struct agent *agent, struct poller *poller)
{
    int64_t window_ms = agent->link.uploads.window_change_ms;
    int64_t schedule_ms = scheduler_watch(&agent->scheduler, poller);
    int64_t due_ms = command_service_watch(&agent->desk, poller);
    if (schedule_ms < due_ms)
        due_ms = schedule_ms;
    if (window_ms && window_ms < due_ms)
        due_ms = window_ms;
    if (due_ms != INT64_MAX) {
        alarm_set(agent->alarm, due_ms);
        poller_watch(poller, agent->alarm, POLLIN);
    }
}

static void sleep_until_due(struct agent *agent, struct poller *poller)
{
    int64_t now_ms = clock_uptime_ms();
    poller_reset(poller);
    poller_watch(poller, agent->signals, POLLIN);
    set_alarm(agent, poller);
    if (!uplink_takes_messages(&agent->link))
        poller_wake_by(poller, agent->spool.sweep_due_ms);
    poller_wake_by(poller, spool_tend(&agent->spool, now_ms));
    poller_wake_by(poller, supervisor_ping_watchdog(&agent->supervisor, now_ms));
    if (awaits_clock(agent))
        poller_wake_by(poller, now_ms + CLOCK_POLL_MS);
    if (agent->stop_by_ms) {
        poller_wake_by(poller, agent->stop_by_ms);
    } else {
        importer_watch(&agent->importer, poller);
        local_server_watch(&agent->intake, poller);
    }
    uplink_watch(&agent->link, poller);
    poller_sleep(poller);
}

static void take_turn(struct agent *agent, const struct poller *poller)
{
    if (poller_is_ready(poller, agent->signals))
        take_signals(agent);
    bool was_trusted = agent->timekeeper.trusted;
    timekeeper_update(&agent->timekeeper, &agent->credentials.config.clock);
    /* The broker's certificate may have become valid. */
    if (agent->timekeeper.trusted && !was_trusted) {
        agent->link.reconnect = (struct backoff){0};
        agent->spool.sweep_due_ms = 0;
    }
    if (uplink_takes_messages(&agent->link))
        agent->spool.sweep_due_ms = 0;
    else
        sweep_expired(&agent->spool, &agent->timekeeper);

    if (!agent->stop_by_ms) {
        importer_step(&agent->importer, poller);
        local_server_step(&agent->intake, poller);
        scheduler_step(&agent->scheduler);
    }
    uplink_read(&agent->link);
    command_receiver_settle(&agent->desk.receiver);
    uplink_write(&agent->link);
    command_service_step(&agent->desk);
    start_again_if_state_is_gone(agent);
}

static void describe_status(void *inquiry, struct buffer *out)
{
    status_describe(inquiry, FORMAT_JSON, out);
}

static bool serve(struct agent *agent, struct error *error)
{
    const struct config *config = &agent->credentials.config;
    agent->timekeeper = timekeeper_start(&agent->spool.counters);
    agent->link = (struct uplink){&agent->credentials, &agent->spool, &agent->timekeeper,
                                  .commands = &agent->desk.receiver.feed};
    agent->inquiry = (struct inquiry){config,
                                      &agent->spool,
                                      &agent->desk.inbox,
                                      &agent->timekeeper,
                                      &agent->importer.waiting_count,
                                      &agent->link,
                                      &agent->scheduler};
    agent->scheduler = (struct scheduler){config,          &agent->spool,   &agent->timekeeper,
                                          describe_status, &agent->inquiry, NULL};
    agent->intake = (struct local_server){config,           &agent->spool,   &agent->timekeeper,
                                          &agent->importer, &agent->inquiry, .listener = -1};
    agent->importer.watch = -1;
    bool started = command_service_open(&agent->desk, agent->state.root, config, &agent->spool,
                                        &agent->timekeeper, error) &&
                   importer_open(&agent->importer, config, &agent->spool, &agent->state, error) &&
                   local_server_open(&agent->intake, agent->state.group, error);
    if (started) {
        /* Makes the ledger's files while there is room for them. */
        if (!agent->spool.counters.checkpoint.generation)
            spool_save(&agent->spool);
        else
            uplink_note_earlier_run(&agent->link);
        if (folder_is_in_ram(agent->state.root))
            report("warning: %s is in RAM, so a power cut loses the backlog", config->state_dir);
        report("version " TARRY_VERSION " is ready as %s, with %" PRIu64 " in the spool",
               config->id,
               spool_count(&agent->spool, TARGET_TELEMETRY) +
                   spool_count(&agent->spool, TARGET_COMMANDS));
        scheduler_configure(&agent->scheduler, &agent->credentials.config);
        agent->supervisor = supervisor_announce();
        while (!has_stopped(agent)) {
            struct poller poller;
            sleep_until_due(agent, &poller);
            take_turn(agent, &poller);
        }
        command_receiver_settle(&agent->desk.receiver);
        uplink_close(&agent->link);
        spool_save(&agent->spool);
        inbox_save(&agent->desk.inbox);
        report("stopped");
    }
    importer_close(&agent->importer);
    command_service_close(&agent->desk);
    return started;
}

static bool open_state_and_serve(struct agent *agent, struct error *error)
{
    const struct config *config = &agent->credentials.config;
    agent->stop_by_ms = 0;
    agent->starts_again = false;
    bool served = state_dir_open(&agent->state, config, STATE_FOR_AGENT, error);
    if (served) {
        served =
            spool_open(&agent->spool, agent->state.spool, config, error) && serve(agent, error);
        spool_close(&agent->spool);
    }
    state_dir_close(&agent->state);
    return served;
}

/* A secret may come from a pipe, which can keep it waiting for any time. */
static bool load_credentials(struct agent *agent, const char *config_path, struct error *error)
{
    signals_end_program(true);
    bool loaded = credentials_load(&agent->credentials, config_path, error);
    signals_end_program(false);
    return loaded;
}

bool agent_run(const char *config_path, struct error *error)
{
    struct agent *agent = calloc(1, sizeof *agent);
    if (!agent)
        return FAIL_MEMORY(error);
    process_hide_inherited();
    agent->signals = signals_open();
    agent->alarm = alarm_open();
    bool ran = ((agent->signals >= 0 && agent->alarm >= 0) ||
                FAIL_ERRNO(error, ERROR_SYSTEM, "cannot watch for signals and timers")) &&
               load_credentials(agent, config_path, error) && open_state_and_serve(agent, error);
    while (ran && agent->starts_again)
        ran = open_state_and_serve(agent, error);
    credentials_free(&agent->credentials);
    file_close(&agent->alarm);
    file_close(&agent->signals);
    free(agent);
    return ran;
}
