#include "control/status.h"

static const char *text_of(const struct error *trouble)
{
    return trouble->kind ? trouble->text : NULL;
}

uint64_t status_total(const struct status *status, unsigned counter)
{
    return counters_total(&status->spool->counters, counter);
}

int64_t status_next_run_ms(const struct status *status, const struct sampler *sampler)
{
    int64_t due_ms = sampler->timetable.due_ms;
    int64_t in_ms =
        due_ms - (sampler->schedule->every_ms ? status->now.uptime_ms : status->now.wall_ms);
    return !due_ms ? -1 : in_ms > 0 ? in_ms : 0;
}

void status_describe(const struct inquiry *inquiry, enum format format, struct buffer *out)
{
    const struct config *config = inquiry->config;
    const struct spool *spool = inquiry->spool;
    const struct uplink *link = inquiry->link;
    const struct inbox_stats *stats = index_stats(&inquiry->inbox->journal.index);
    bool is_trusted = inquiry->timekeeper->trusted;
    struct status status = {
        .spool = spool,
        .inbox = &inquiry->inbox->journal,
        .stats = stats,
        .now = timekeeper_now(inquiry->timekeeper),
        .spool_error = text_of(&spool->trouble),
        .inbox_error = text_of(&inquiry->inbox->journal.trouble),
        .upload_in_ms = -1,
        .waiting_count = stats->counts[STAGE_WAITING] - stats->held_count,
        .running_count = stats->counts[STAGE_RUNNING] + stats->counts[STAGE_RUNNING_CANCELLED],
        .clock_is_trusted = is_trusted,
        .id = config->id,
        .pending = spool_count(spool, TARGET_TELEMETRY) + spool_count(spool, TARGET_COMMANDS) +
                   *inquiry->in_drop_folder,
        .retrying = spool_count_class(spool, TARGET_TELEMETRY, LANE_RETRY) +
                    spool_count_class(spool, TARGET_COMMANDS, LANE_RETRY),
        .awaiting_clock = is_trusted ? 0 : spool_count_needing_clock(spool),
        .commands_awaiting_clock = inbox_count_awaiting_clock(inquiry->inbox),
    };
    struct error_text last_error;
    if (link) {
        status.is_running = true;
        status.is_connected = uplink_is_connected(link);
        status.inbox_is_full = link->commands->wants_everything && !status.inbox->trouble.kind;
        status.broker = url_endpoint(uplink_url(link));
        status.blocked = uplink_blocked_reason(link);
        last_error = error_describe(&link->troubles.last);
        status.last_error = link->troubles.last.kind ? last_error.text : NULL;
        status.samplers = inquiry->scheduler->samplers;
        if (link->reach == REACH_NONE)
            status.upload_in_ms = uploads_remaining_ms(&link->uploads, status.now);
        status.command_queue = config->commands.handlers ? config->commands.queue : NULL;
    }
    (format == FORMAT_JSON   ? status_as_json
     : format == FORMAT_TEXT ? status_as_text
                             : status_as_metrics)(&status, out);
}
