#include "agent/agent.h"

#include "agent/removal_watch.h"
#include "commands/command_service.h"
#include "control/local_server.h"
#include "control/status.h"
#include "drop/importer.h"
#include "net/socket_transport.h"
#include "platform/alarm.h"
#include "platform/clock.h"
#include "platform/environment.h"
#include "platform/file.h"
#include "platform/folder.h"
#include "platform/process.h"
#include "platform/reader_process.h"
#include "platform/signals.h"
#include "platform/supervisor.h"
#include "runtime/report.h"
#include "schedule/scheduler.h"
#include "settings/settings.h"
#include "uplink/uplink.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

enum {
    /* For confirms that are on their way, and for a handler that is ending. */
    STOP_GRACE_MS = 1000,
    /* No event tells that the clock has been set, so it is polled while something waits for it. */
    CLOCK_POLL_MS = 1000,
};

struct agent {
    struct settings settings;
    const struct config *config; /* the one in force */

    int signals;
    struct alarm uptime_alarm;
    struct alarm wall_alarm;
    struct supervisor supervisor;
    int64_t stop_by_ms; /* 0 until it is told to stop */
    bool starts_again;

    struct state_dir state;
    struct counters counters;
    struct timekeeper timekeeper;
    struct spool *spool;
    struct inbox *inbox;

    struct locks locks;
    struct groups groups;
    struct importer importer;
    struct scheduler scheduler;
    struct uplink *uplink;
    struct running_parts running_parts;
    struct query_sources query_sources;
    struct local_server server;
    struct removal_watch removal_watch;
    struct command_service commands;
};

static void begin_stopping(struct agent *agent)
{
    agent->stop_by_ms = clock_uptime_ms() + STOP_GRACE_MS;
    local_server_close(&agent->server);
    command_service_stop(&agent->commands);
    scheduler_close(&agent->scheduler);
    uplink_stop(agent->uplink);
}

static bool has_stopped(const struct agent *agent)
{
    if (!agent->stop_by_ms)
        return false;
    bool is_busy = uplink_awaits_confirms(agent->uplink) ||
                   command_service_has_handlers_running(&agent->commands);
    return !is_busy || clock_uptime_ms() >= agent->stop_by_ms;
}

static void reap_children(struct agent *agent)
{
    int status;
    pid_t process;
    while ((process = process_reap(&status)) != 0) {
        command_service_take_exit(&agent->commands, process, status);
        scheduler_take_exit(&agent->scheduler, process, status);
    }
}

static void take_signals(struct agent *agent)
{
    int number;
    while ((number = signals_next(agent->signals)) != 0) {
        if (number == SIGCHLD) {
            reap_children(agent);
        } else if (number == SIGHUP) {
            struct error unused;
            if (!agent->stop_by_ms)
                settings_reload(&agent->settings, &unused);
        } else {
            agent->starts_again = false;
            if (!agent->stop_by_ms)
                begin_stopping(agent);
        }
    }
}

static void start_again_if_state_is_gone(struct agent *agent, const struct poller *poller)
{
    if (agent->stop_by_ms || removal_watch_step(&agent->removal_watch, poller))
        return;
    agent->starts_again = true;
    begin_stopping(agent);
}

static void follow_clock(struct agent *agent)
{
    bool was_trusted = agent->timekeeper.trusted;
    timekeeper_update(&agent->timekeeper, &agent->config->clock);
    /* The broker's certificate may have become valid. */
    if (agent->timekeeper.trusted && !was_trusted)
        uplink_reconnect_at_once(agent->uplink);
}

static void reload_if_asked(struct agent *agent)
{
    struct error error;
    if (TARRY_WITH_RELOAD_COMMAND && local_server_wants_reload(&agent->server))
        local_server_answer_reload(&agent->server,
                                   settings_reload(&agent->settings, &error) ? NULL : &error);
}

static void take_turn(struct agent *agent, const struct poller *poller)
{
    if (poller_is_ready(poller, agent->signals))
        take_signals(agent);
    report_step();
    start_again_if_state_is_gone(agent, poller);
    follow_clock(agent);
    if (!agent->stop_by_ms) {
        importer_step(&agent->importer, poller);
        local_server_step(&agent->server, poller);
        reload_if_asked(agent);
        scheduler_step(&agent->scheduler);
    }
    uplink_read(agent->uplink);
    command_service_commit(&agent->commands);
    uplink_write(agent->uplink);
    if (!agent->stop_by_ms)
        settings_step(&agent->settings);
    command_service_step(&agent->commands);
}

static void end_turn(struct agent *agent)
{
    command_service_end_turn(&agent->commands);
    spool_step(agent->spool);
}

static bool awaits_clock(struct agent *agent)
{
    if (agent->timekeeper.trusted)
        return false;
    /* Any backlog does: its messages get their dates if the clock is set before the next boot. */
    return inbox_stats(agent->inbox).awaiting_clock_count ||
           scheduler_needs_clock(&agent->scheduler) || agent->config->upload.windows.count ||
           spool_stats(agent->spool).pending_count;
}

static void sleep_until_due(struct agent *agent, struct poller *poller)
{
    int64_t now_ms = clock_uptime_ms();
    poller_reset(poller);
    poller_watch(poller, agent->signals, POLLIN);
    poller_wake_by(poller, spool_due_ms(agent->spool));
    poller_wake_by(poller, supervisor_ping_watchdog(&agent->supervisor, now_ms));
    if (awaits_clock(agent))
        poller_wake_by(poller, now_ms + CLOCK_POLL_MS);
    if (agent->stop_by_ms) {
        poller_wake_by(poller, agent->stop_by_ms);
    } else {
        importer_watch(&agent->importer, poller);
        local_server_watch(&agent->server, poller);
        removal_watch_watch(&agent->removal_watch, poller);
        settings_watch(&agent->settings, poller);
    }
    scheduler_watch(&agent->scheduler, poller);
    command_service_watch(&agent->commands, poller);
    uplink_watch(agent->uplink, poller);
    report_watch(poller);

    /* The timeout of poll() stands still while the board is suspended, and an alarm does not. */
    if (poller->wake_ms > now_ms)
        alarm_watch(&agent->uptime_alarm, poller->wake_ms, poller);
    alarm_watch(&agent->wall_alarm, poller->wall_wake_ms, poller);
    poller_sleep(poller);
}

static void announce_start(struct agent *agent)
{
    const struct config *config = agent->config;
    /* Saving makes the counters' files while there is room for them. */
    if (counters_are_new(&agent->counters))
        spool_save(agent->spool);
    else
        uplink_note_earlier_run(agent->uplink);
    if (folder_is_in_ram(agent->state.root))
        report("warning: %s is in RAM, so a power cut loses the backlog", config->state_dir);
    report("version " TARRY_VERSION " is ready as %s, with %" PRIu64 " in the spool", config->id,
           spool_stats(agent->spool).pending_count);
    agent->supervisor = supervisor_announce();
}

static void serve(struct agent *agent)
{
    const struct settings_users users = {
        .state_folder = agent->state.root,
        .timekeeper = &agent->timekeeper,
        .spool = agent->spool,
        .inbox = agent->inbox,
        .scheduler = &agent->scheduler,
        .uplink = agent->uplink,
    };
    settings_attach(&agent->settings, &users);
    removal_watch_open(&agent->removal_watch, agent->config, &agent->state, &agent->server);
    announce_start(agent);
    while (!has_stopped(agent)) {
        struct poller poller;
        end_turn(agent);
        sleep_until_due(agent, &poller);
        take_turn(agent, &poller);
    }
    removal_watch_close(&agent->removal_watch);
    command_service_commit(&agent->commands);
    settings_detach(&agent->settings);
    spool_save(agent->spool);
    inbox_save(agent->inbox);
    report("stopped");
}

static void describe_status(void *sources, struct buffer *out)
{
    status_describe(sources, FORMAT_JSON, out);
}

static bool open_uplink(struct agent *agent, struct error *error)
{
    const struct uplink_services services = {
        .config = agent->config,
        .credentials = &agent->settings.in_force.credentials,
        .spool = agent->spool,
        .counters = &agent->counters,
        .timekeeper = &agent->timekeeper,
        .commands = command_service_callbacks(&agent->commands),
        .cancels = command_service_cancel_callbacks(&agent->commands),
        .make_transport = socket_transport_new,
        .clock = &system_clock,
    };
    return uplink_open(&agent->uplink, &services, error);
}

static bool open_server(struct agent *agent, struct error *error)
{
    agent->running_parts = (struct running_parts){
        .importer = &agent->importer,
        .uplink = agent->uplink,
        .scheduler = &agent->scheduler,
        .commands = &agent->commands,
        .groups = &agent->groups,
        .settings = &agent->settings,
    };
    agent->query_sources = (struct query_sources){
        .config = agent->config,
        .counters = &agent->counters,
        .timekeeper = &agent->timekeeper,
        .spool = agent->spool,
        .inbox = agent->inbox,
        .running = &agent->running_parts,
    };
    const struct local_server_services services = {
        .config = agent->config,
        .spool = agent->spool,
        .timekeeper = &agent->timekeeper,
        .importer = &agent->importer,
        .sources = &agent->query_sources,
    };
    return local_server_open(&agent->server, &services, agent->state.group, error);
}

static bool open_parts_and_serve(struct agent *agent, struct error *error)
{
    const struct command_context context = {
        .settings = &agent->config->commands,
        .schedules = &agent->config->schedules,
        .timekeeper = &agent->timekeeper,
        .inbox = agent->inbox,
        .counters = &agent->counters,
        .locks = &agent->locks,
        .groups = &agent->groups,
        .built_in = &agent->settings.built_in,
    };
    const struct sampler_services sampler_services = {
        .config = agent->config,
        .spool = agent->spool,
        .timekeeper = &agent->timekeeper,
        .locks = &agent->locks,
        .status = {.describe = describe_status, .context = &agent->query_sources},
        .commands = command_service_occurrence_sink(&agent->commands),
    };
    agent->locks = (struct locks){0};
    if (TARRY_WITH_GROUPS)
        groups_open(&agent->groups, agent->state.root);
    command_service_open(&agent->commands, context, agent->spool);
    importer_open(&agent->importer, agent->config, &agent->state, agent->spool, &agent->counters);
    scheduler_open(&agent->scheduler, &sampler_services, agent->state.root);

    bool is_open = open_uplink(agent, error);
    if (is_open)
        is_open = importer_start_watching(&agent->importer, error);
    if (is_open)
        is_open = open_server(agent, error);
    if (is_open)
        serve(agent);

    uplink_close(agent->uplink);
    importer_close(&agent->importer);
    command_service_close(&agent->commands);
    groups_close(&agent->groups);
    return is_open;
}

static bool open_storage(struct agent *agent, struct error *error)
{
    const struct config *config = agent->config;
    agent->spool = NULL;
    agent->inbox = NULL;
    if (!state_dir_open(&agent->state, config, STATE_FOR_AGENT, error))
        return false;
    counters_load(&agent->counters, agent->state.spool);
    agent->timekeeper = timekeeper_start(&agent->counters);
    if (!spool_open(&agent->spool, agent->state.spool, &config->spool, &agent->counters,
                    &agent->timekeeper, error))
        return false;
    return inbox_open(&agent->inbox, agent->state.root, &config->commands, &agent->counters,
                      &agent->timekeeper, error);
}

static bool open_storage_and_serve(struct agent *agent, struct error *error)
{
    agent->stop_by_ms = 0;
    agent->starts_again = false;
    /* Opening takes as long as the disk does, and is safe to end at any point. */
    signals_end_program(true);
    bool has_served = open_storage(agent, error);
    signals_end_program(false);
    if (has_served)
        has_served = open_parts_and_serve(agent, error);
    inbox_close(agent->inbox);
    spool_close(agent->spool);
    state_dir_close(&agent->state);
    return has_served;
}

/* A secret may come from a pipe, which can keep it waiting for any time. */
static bool load_configuration(struct agent *agent, const char *config_path, struct error *error)
{
    signals_end_program(true);
    bool is_loaded = settings_load(&agent->settings, config_path, error);
    agent->config = &agent->settings.in_force.config;
    signals_end_program(false);
    return is_loaded;
}

static bool run(struct agent *agent, const char *config_path, struct error *error)
{
    report_stop_waiting();
    process_hide_inherited();
    agent->signals = signals_open();
    agent->uptime_alarm = alarm_open(ALARM_ON_UPTIME);
    agent->wall_alarm = alarm_open(ALARM_ON_WALL_CLOCK);
    if (agent->signals < 0 || agent->uptime_alarm.fd < 0 || agent->wall_alarm.fd < 0)
        return FAIL_ERRNO(error, ERROR_SYSTEM, "cannot watch for signals and timers");
    if (!load_configuration(agent, config_path, error))
        return false;
    if (!environment_name_agent(agent->config->path, agent->config->socket))
        return FAIL_MEMORY(error);
    do {
        if (!open_storage_and_serve(agent, error))
            return false;
    } while (agent->starts_again);
    return true;
}

bool agent_run(const char *config_path, struct error *error)
{
    if (TARRY_WITH_SCHEDULES && reader_process_is_this_one())
        reader_process_run();
    struct agent *agent = calloc(1, sizeof *agent);
    if (!agent)
        return FAIL_MEMORY(error);
    bool has_run = run(agent, config_path, error);
    settings_free(&agent->settings);
    alarm_close(&agent->wall_alarm);
    alarm_close(&agent->uptime_alarm);
    file_close(&agent->signals);
    free(agent);
    return has_run;
}
