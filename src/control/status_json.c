#include "base/json.h"
#include "control/status.h"

#include <inttypes.h>

static void add_commands(const struct status *status, struct buffer *out)
{
    json_text(out, ",\"commands\":{\"queue\":", status->command_queue);
    json_count(out, ",\"waiting\":", status->waiting_count);
    json_count(out, ",\"held\":", status->inbox.held_count);
    json_count(out, ",\"running\":", status->running_count);
    json_count(out, ",\"unreported\":", status->inbox.unanswered_count);
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        uint64_t total;
        if (status_outcome_total(status, outcome, &total))
            buffer_printf(out, ",\"%s\":%" PRIu64, command_outcome_name(outcome), total);
    }
    json_count(out, "},\"inbox\":{\"bytes\":", status->inbox.size_bytes);
    json_count(out, ",\"max_bytes\":", (uint64_t)status->inbox_max_bytes);
    json_flag(out, ",\"full\":", status->inbox_is_full);
    json_flag(out, ",\"loading\":", status->inbox_is_loading);
    json_count(out, ",\"damaged\":", status_total(status, COUNT_INBOX_DAMAGED));
    json_count(
        out, ",\"ids\":", status->inbox.counts[STAGE_HANDLED] + status->inbox.counts[STAGE_FAILED]);
    json_count(out, ",\"cancels\":", status->inbox.counts[STAGE_NOTICE]);
    json_count(out, ",\"forgotten_ids\":", status_total(status, COUNT_IDS_FORGOTTEN));
    json_count(out, ",\"forgotten_cancels\":", status_total(status, COUNT_CANCELS_FORGOTTEN));
    json_text(out, ",\"error\":", status->inbox_error);
    buffer_add_byte(out, '}');
}

static void add_groups(const struct status *status, struct buffer *out)
{
    buffer_add_text(out, ",\"groups\":[");
    const char *lead = "";
    for (struct span rest = status->groups; rest.size; lead = ",")
        json_span(out, lead, span_cut(&rest, '\n'));
    buffer_add_byte(out, ']');
}

static void add_stuck(const struct status *status, struct buffer *out)
{
    buffer_add_text(out, ",\"stuck\":[");
    const char *lead = "{\"kind\":";
    struct stuck_item item;
    for (size_t place = 0; status_next_stuck(status, &place, &item); lead = ",{\"kind\":") {
        json_text(out, lead, item.kind);
        json_span(out, ",\"id\":", span_of(item.id));
        json_count(out, ",\"bytes\":", item.size_bytes);
        json_count(out, ",\"tries\":", item.tries);
        json_count(out, ",\"retry_in_ms\":", (uint64_t)item.retry_in_ms);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_schedules(const struct status *status, struct buffer *out)
{
    buffer_add_text(out, ",\"schedules\":{");
    for (const struct sampler *sampler = status->samplers; TARRY_WITH_SCHEDULES && sampler;
         sampler = sampler->next) {
        int64_t next_ms = sampler_next_run_ms(sampler, status->now);
        json_text(out, sampler == status->samplers ? "" : ",", sampler->schedule->name);
        json_count(out, ":{\"sent\":", sampler_sent_count(sampler));
        json_count(out, ",\"failed\":", sampler->failed_count);
        json_count(out, ",\"missed\":", sampler_missed_count(sampler));
        if (TARRY_WITH_DEADBAND && sampler->schedule->deadband)
            json_count(out, ",\"unchanged\":", sampler->unchanged_count);
        json_number(out, ",\"next_in_ms\":", next_ms, next_ms >= 0);
        json_span(out, ",\"error\":", span_of(status_schedule_error(sampler)));
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, '}');
}

static void add_boot(const struct status *status, struct buffer *out)
{
    if (status->now.boot)
        buffer_printf(out, ",\"boot\":\"%016" PRIx64 "\"", status->now.boot);
    else
        buffer_add_text(out, ",\"boot\":null");
}

static void add_month(const struct byte_budget *budget, struct buffer *out)
{
    int64_t max_bytes = budget->settings->monthly_bytes;
    json_count(out, ",\"month\":{\"bytes\":", budget->used_bytes);
    json_number(out, ",\"max_bytes\":", max_bytes, max_bytes != 0);
    json_flag(out, ",\"spent\":", byte_budget_is_spent(budget));
    buffer_add_byte(out, '}');
}

static void add_certificates(const struct certificate_ends *ends, struct buffer *out)
{
    buffer_add_text(out, ",\"certificates\":{");
    for (enum certificate_role role = 0; role < CERTIFICATE_ROLE_COUNT; role++) {
        json_text(out, role ? "," : "", certificate_role_name(role));
        if (!ends->ms[role]) {
            buffer_add_text(out, ":null");
            continue;
        }
        json_number(out, ":{\"ends_ms\":", ends->ms[role], true);
        json_flag(out, ",\"ending\":", certificate_is_ending(ends->ms[role]));
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, '}');
}

static void add_pushed(const struct settings_status *settings, struct buffer *out)
{
    if (!settings->is_managed) {
        buffer_add_text(out, ",\"pushed\":null");
        return;
    }
    buffer_add_text(out, ",\"pushed\":{");
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++) {
        json_text(out, part ? "," : "", push_part_name(part));
        json_text(out, ":", settings->pushed_ids[part]);
    }
    json_text(out, ",\"spare\":", settings->spare_id);
    json_text(out, ",\"trial\":", settings->trial_id);
    buffer_add_byte(out, '}');
}

void status_as_json(const struct status *status, struct buffer *out)
{
    json_flag(out, "{\"running\":", status->is_running);
    json_text(out, ",\"id\":", status->id);
    json_text(out, ",\"version\":", TARRY_VERSION);
    json_count(out, ",\"uptime_ms\":", (uint64_t)status->now.uptime_ms);
    add_boot(status, out);
    json_flag(out, ",\"connected\":", status->is_connected);
    json_span(out, ",\"broker\":", span_of(status->broker.text));
    json_text(out, ",\"blocked\":", status->blocked);
    json_number(out, ",\"upload_in_ms\":", status->upload_in_ms, status->upload_in_ms >= 0);
    if (TARRY_WITH_BYTE_BUDGET)
        add_month(&status->budget, out);
    json_count(out, ",\"pending\":", status->pending_count);
    json_count(out, ",\"confirmed\":", status_total(status, COUNT_CONFIRMED));
    json_count(out, ",\"retrying\":", status->spool.retry_count);
    json_count(out, ",\"refusals\":", status_total(status, COUNT_REFUSALS));
    json_count(out, ",\"spool\":{\"bytes\":", status->spool.size_bytes);
    json_count(out, ",\"max_bytes\":", status->spool.max_size_bytes);
    json_text(out, ",\"error\":", status->spool_error);
    json_count(out, "},\"dropped\":{\"expired\":", status_total(status, COUNT_EXPIRED));
    json_count(out, ",\"overflow\":", status_total(status, COUNT_OVERFLOW));
    json_count(out, ",\"damaged\":", status_total(status, COUNT_DAMAGED));
    json_count(out, ",\"cancelled\":", status_total(status, COUNT_CANCELLED));
    json_flag(out, "},\"clock\":{\"trusted\":", status->clock_is_trusted);
    json_count(out, ",\"waiting\":", status->awaiting_clock_count);
    buffer_add_byte(out, '}');
    add_commands(status, out);
    json_count(out, ",\"log\":{\"dropped\":", status->dropped_log_lines);
    buffer_add_byte(out, '}');
    add_stuck(status, out);
    add_schedules(status, out);
    json_number(out, ",\"health_interval_ms\":", status->health_interval_ms,
                status->health_interval_ms != 0);
    if (TARRY_WITH_GROUPS)
        add_groups(status, out);
    if (TARRY_WITH_CERTIFICATE_ENDS)
        add_certificates(&status->certificate_ends, out);
    if (TARRY_WITH_PUSH)
        add_pushed(&status->settings, out);
    json_text(out,
              ",\"config_error\":", status->settings.fault ? status->settings.fault->text : NULL);
    json_text(out, ",\"last_error\":", status->last_error);
    buffer_add_text(out, "}\n");
}
