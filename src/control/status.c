#include "control/status.h"

#include "config/schedules.h"
#include "runtime/report.h"
#include "uplink/certificate_watch.h"

static const char *text_of(const struct error *trouble)
{
    return trouble ? trouble->text : NULL;
}

uint64_t status_total(const struct status *status, enum counter counter)
{
    return counters_total(status->counters, counter);
}

bool status_outcome_total(const struct status *status, enum outcome outcome, uint64_t *total)
{
    enum counter counter;
    if (!command_outcome_counter(outcome, &counter))
        return false;
    *total = status_total(status, counter);
    return true;
}

bool status_next_stuck(const struct status *status, size_t *place, struct stuck_item *item)
{
    const struct uplink_status *uplink = status->uplink;
    if (!uplink)
        return false;
    if (TARRY_WITH_STUCK_MESSAGES && *place < uplink->stuck_message_count) {
        const struct outbox_stuck *message = &uplink->stuck_messages[*place];
        *item = (struct stuck_item){
            .kind = "message",
            .id = message->id,
            .size_bytes = message->size_bytes,
            .tries = message->tries,
            .retry_in_ms = message->retry_in_ms,
        };
        ++*place;
        return true;
    }

    size_t command_place = *place - uplink->stuck_message_count;
    const struct stuck_command *command =
        TARRY_WITH_STUCK_COMMANDS ? stuck_commands_next(uplink->stuck_commands, &command_place)
                                  : NULL;
    if (!command)
        return false;
    *place = uplink->stuck_message_count + command_place;
    *item = (struct stuck_item){
        .kind = "command",
        .id = command->id,
        .size_bytes = command->size_bytes,
        .tries = command->tries,
        .retry_in_ms = stuck_commands_pause_left_ms(uplink->stuck_commands, status->now.uptime_ms),
    };
    return true;
}

const char *status_schedule_error(const struct sampler *sampler)
{
    return text_of(sampler_trouble(sampler));
}

static struct status status_of_storage(const struct query_sources *sources)
{
    struct spool_stats spool = spool_stats(sources->spool);
    struct inbox_stats inbox = inbox_stats(sources->inbox);
    return (struct status){
        .id = sources->config->id,
        .now = timekeeper_now(sources->timekeeper),
        .counters = sources->counters,
        .clock_is_trusted = sources->timekeeper->trusted,
        .awaiting_clock_count = spool.awaiting_clock_count + inbox.awaiting_clock_count,
        .health_interval_ms =
            TARRY_WITH_SCHEDULES ? schedules_health_interval_ms(sources->config) : 0,
        .upload_in_ms = -1,
        .login_in_ms = -1,
        .spool = spool,
        .pending_count = spool.pending_count + sources->drop_folder_count,
        .spool_error = text_of(spool_trouble(sources->spool)),
        .inbox = inbox,
        .inbox_is_loading = inbox_is_loading(sources->inbox),
        .inbox_max_bytes = sources->config->commands.inbox_bytes,
        .waiting_count = inbox.counts[STAGE_WAITING] - inbox.held_count,
        .running_count = inbox.counts[STAGE_RUNNING] + inbox.counts[STAGE_RUNNING_CANCELLED],
        .inbox_error = text_of(inbox_trouble(sources->inbox)),
    };
}

/* `last_error` is where the status keeps that text. */
static void add_running_parts(struct status *status, const struct running_parts *running,
                              const struct command_settings *commands,
                              const struct uplink_status *uplink, struct error_text *last_error)
{
    status->is_running = true;
    status->dropped_log_lines = report_dropped_count();
    status->is_connected = uplink->is_connected;
    status->broker = url_endpoint(uplink->url);
    status->blocked = uplink->blocked;
    status->uplink = uplink;
    status->settings = settings_status(running->settings);
    status->upload_in_ms = uplink->upload_in_ms;
    status->login_in_ms = uplink->login_in_ms;
    if (uplink->last_error) {
        *last_error = error_describe(uplink->last_error);
        status->last_error = last_error->text;
    }
    status->pending_count += importer_waiting_count(running->importer);
    status->inbox_is_full = command_service_is_full(running->commands);
    status->command_queue = commands->handlers ? commands->queue : NULL;
    status->groups = buffer_span(&running->groups->names);
    status->samplers = scheduler_samplers(running->scheduler);
}

/* The month may have ended since the agent last looked. */
static void add_budget(struct status *status, const struct config *config)
{
    status->budget =
        status->uplink ? *status->uplink->budget
                       : byte_budget_load(status->counters, &config->upload, status->now.uptime_ms);
    byte_budget_advance(&status->budget, status->now);
}

void status_describe(const struct query_sources *sources, enum format format, struct buffer *out)
{
    struct status status = status_of_storage(sources);
    struct error_text last_error;
    struct uplink_status uplink;
    if (sources->running) {
        uplink = uplink_status(sources->running->uplink);
        add_running_parts(&status, sources->running, &sources->config->commands, &uplink,
                          &last_error);
    }
    if (TARRY_WITH_BYTE_BUDGET)
        add_budget(&status, sources->config);
    if (TARRY_WITH_CERTIFICATE_ENDS)
        status.certificate_ends = certificate_watch_ends(sources->counters);

    if (format == FORMAT_JSON)
        status_as_json(&status, out);
    else if (format == FORMAT_TEXT)
        status_as_text(&status, out);
    else if (TARRY_WITH_METRICS)
        status_as_metrics(&status, out);
}
