#include "base/text.h"
#include "control/status.h"

#include <inttypes.h>
#include <string.h>

/* Prometheus's text format. A name that ends in _total is a counter's. */
static void add_type(struct buffer *out, const char *name)
{
    buffer_printf(out, "# TYPE tarry_%s %s\n", name, strstr(name, "_total") ? "counter" : "gauge");
}

static void add_plain(struct buffer *out, const char *name, uint64_t value)
{
    add_type(out, name);
    buffer_printf(out, "tarry_%s %" PRIu64 "\n", name, value);
}

/* `text` has no control characters. */
static void add_labelled(struct buffer *out, const char *name, const char *label, const char *text,
                         uint64_t value)
{
    buffer_printf(out, "tarry_%s{%s=", name, label);
    text_add_json(out, span_of(text));
    buffer_printf(out, "} %" PRIu64 "\n", value);
}

static void add_totals(const struct status *status, struct buffer *out)
{
    add_plain(out, "confirmed_total", status_total(status, COUNT_CONFIRMED));
    add_plain(out, "refusals_total", status_total(status, COUNT_REFUSALS));
    add_plain(out, "inbox_damaged_total", status_total(status, COUNT_INBOX_DAMAGED));
    add_plain(out, "log_dropped_total", status->dropped_log_lines);
    add_type(out, "forgotten_total");
    add_labelled(out, "forgotten_total", "kind", "id", status_total(status, COUNT_IDS_FORGOTTEN));
    add_labelled(out, "forgotten_total", "kind", "cancel",
                 status_total(status, COUNT_CANCELS_FORGOTTEN));
    add_type(out, "dropped_total");
    add_labelled(out, "dropped_total", "reason", "expired", status_total(status, COUNT_EXPIRED));
    add_labelled(out, "dropped_total", "reason", "overflow", status_total(status, COUNT_OVERFLOW));
    add_labelled(out, "dropped_total", "reason", "damaged", status_total(status, COUNT_DAMAGED));
    add_labelled(out, "dropped_total", "reason", "cancelled",
                 status_total(status, COUNT_CANCELLED));
    add_type(out, "commands_total");
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        uint64_t total;
        if (status_outcome_total(status, outcome, &total))
            add_labelled(out, "commands_total", "status", command_outcome_name(outcome), total);
    }
}

static void add_schedules(const struct status *status, struct buffer *out)
{
    static const char *const names[] = {"schedule_sent_total", "schedule_failed_total",
                                        "schedule_missed_total"};
    for (size_t i = 0; status->samplers && i < COUNT_OF(names); i++) {
        add_type(out, names[i]);
        for (const struct sampler *sampler = status->samplers; sampler; sampler = sampler->next) {
            const uint64_t counts[] = {sampler_sent_count(sampler), sampler->failed_count,
                                       sampler_missed_count(sampler)};
            add_labelled(out, names[i], "schedule", sampler->schedule->name, counts[i]);
        }
    }
}

static void add_month(const struct byte_budget *budget, struct buffer *out)
{
    add_plain(out, "month_bytes", budget->used_bytes);
    if (budget->settings->monthly_bytes)
        add_plain(out, "month_max_bytes", (uint64_t)budget->settings->monthly_bytes);
    add_plain(out, "month_spent", byte_budget_is_spent(budget));
}

static void add_certificates(const struct certificate_ends *ends, struct buffer *out)
{
    static const char *const names[] = {"certificate_end_seconds", "certificate_ending"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        add_type(out, names[i]);
        for (enum certificate_role role = 0; role < CERTIFICATE_ROLE_COUNT; role++) {
            const uint64_t values[] = {(uint64_t)ends->ms[role] / 1000,
                                       certificate_is_ending(ends->ms[role])};
            if (ends->ms[role])
                add_labelled(out, names[i], "certificate", certificate_role_name(role), values[i]);
        }
    }
}

static uint64_t count_stuck(const struct status *status)
{
    uint64_t count = 0;
    struct stuck_item item;
    for (size_t place = 0; status_next_stuck(status, &place, &item);)
        count++;
    return count;
}

void status_as_metrics(const struct status *status, struct buffer *out)
{
    add_plain(out, "running", status->is_running);
    add_plain(out, "connected", status->is_connected);
    add_plain(out, "blocked", status->blocked != NULL);
    add_plain(out, "pending_messages", status->pending_count);
    add_plain(out, "retrying_messages", status->spool.retry_count);
    add_plain(out, "stuck_messages", count_stuck(status));
    add_plain(out, "spool_bytes", status->spool.size_bytes);
    add_plain(out, "spool_max_bytes", status->spool.max_size_bytes);
    add_plain(out, "disk_failing", status->spool_error || status->inbox_error);
    add_plain(out, "clock_trusted", status->clock_is_trusted);
    add_plain(out, "commands_waiting", status->waiting_count);
    add_plain(out, "commands_held", status->inbox.held_count);
    add_plain(out, "commands_running", status->running_count);
    add_plain(out, "inbox_bytes", status->inbox.size_bytes);
    add_plain(out, "inbox_full", status->inbox_is_full);
    if (TARRY_WITH_BYTE_BUDGET)
        add_month(&status->budget, out);
    add_plain(out, "config_broken", status->settings.fault != NULL);
    if (TARRY_WITH_CERTIFICATE_ENDS)
        add_certificates(&status->certificate_ends, out);
    add_totals(status, out);
    add_schedules(status, out);
}
