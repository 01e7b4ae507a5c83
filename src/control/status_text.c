#include "base/text.h"
#include "base/units.h"
#include "control/status.h"

#include <inttypes.h>

static void add_row(struct buffer *out, const char *lead, const char *text)
{
    if (!text)
        return;
    buffer_add_text(out, lead);
    text_add_printable(out, span_of(text));
    buffer_add_byte(out, '\n');
}

static void add_use(struct buffer *out, uint64_t size_bytes, int64_t max_size_bytes)
{
    buffer_printf(out, "; %" PRIu64 "K of %s used\n", (size_bytes + 1023) / 1024,
                  units_format_size(max_size_bytes).text);
}

static void describe_month(const struct status *status, struct buffer *out)
{
    const struct byte_budget *budget = &status->budget;
    buffer_printf(out, "month       ends in %s",
                  units_format_roughly(byte_budget_remaining_ms(budget, status->now)).text);
    if (budget->settings->monthly_bytes)
        add_use(out, budget->used_bytes, budget->settings->monthly_bytes);
    else
        buffer_printf(out, "; %" PRIu64 "K used\n", (budget->used_bytes + 1023) / 1024);
    if (byte_budget_is_spent(budget))
        buffer_add_text(
            out, "            spent, so only high-priority messages and commands are sent\n");
}

static void describe_spool(const struct status *status, struct buffer *out)
{
    buffer_printf(out, "spool       %" PRIu64 " pending, %" PRIu64 " confirmed",
                  status->pending_count, status_total(status, COUNT_CONFIRMED));
    add_use(out, status->spool.size_bytes, (int64_t)status->spool.max_size_bytes);
    if (status->spool.retry_count)
        buffer_printf(out, "retrying    %" PRIu64 " that the broker has refused\n",
                      status->spool.retry_count);
    add_row(out, "disk        ", status->spool_error);
    buffer_printf(out,
                  "dropped     %" PRIu64 " expired, %" PRIu64 " overflow, %" PRIu64
                  " damaged, %" PRIu64 " cancelled\n",
                  status_total(status, COUNT_EXPIRED), status_total(status, COUNT_OVERFLOW),
                  status_total(status, COUNT_DAMAGED), status_total(status, COUNT_CANCELLED));
}

static void describe_commands(const struct status *status, struct buffer *out)
{
    buffer_printf(out, "commands    %" PRIu64 " done", status_total(status, COUNT_COMMANDS_DONE));
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        uint64_t total;
        if (outcome != OUTCOME_DONE && status_outcome_total(status, outcome, &total) && total)
            buffer_printf(out, ", %" PRIu64 " %s", total, command_outcome_name(outcome));
    }
    if (status->command_queue)
        add_row(out, "; from ", status->command_queue);
    else
        buffer_add_byte(out, '\n');
    buffer_printf(out, "inbox       %zu waiting, %zu held, %zu running", status->waiting_count,
                  status->inbox.held_count, status->running_count);
    if (status_total(status, COUNT_INBOX_DAMAGED))
        buffer_printf(out, "; %" PRIu64 " records damaged",
                      status_total(status, COUNT_INBOX_DAMAGED));
    add_use(out, status->inbox.size_bytes, status->inbox_max_bytes);
    if (status->inbox_is_loading)
        buffer_add_text(out,
                        "            still being read from flash, so these counts are too low\n");
    if (status->inbox.counts[STAGE_NOTICE])
        buffer_printf(out, "            %zu cancels wait for their commands\n",
                      status->inbox.counts[STAGE_NOTICE]);
    if (status->inbox_is_full)
        buffer_add_text(out, "            full, so further commands wait on the broker\n");
    if (status->inbox.awaiting_clock_count)
        buffer_printf(out,
                      "            %" PRIu64
                      " with a hold or a deadline cannot run until the clock is trusted\n",
                      (uint64_t)status->inbox.awaiting_clock_count);
    if (status_total(status, COUNT_IDS_FORGOTTEN) || status_total(status, COUNT_CANCELS_FORGOTTEN))
        buffer_printf(out,
                      "forgotten   %" PRIu64 " ids and %" PRIu64
                      " cancels, for want of room in the inbox\n",
                      status_total(status, COUNT_IDS_FORGOTTEN),
                      status_total(status, COUNT_CANCELS_FORGOTTEN));
    add_row(out, "disk        ", status->inbox_error);
}

static void describe_groups(struct span groups, struct buffer *out)
{
    buffer_add_text(out, "groups     ");
    while (groups.size) {
        buffer_add_byte(out, ' ');
        text_add_printable(out, span_cut(&groups, '\n'));
    }
    buffer_add_byte(out, '\n');
}

static void describe_stuck(const struct status *status, struct buffer *out)
{
    struct stuck_item item;
    for (size_t place = 0; status_next_stuck(status, &place, &item);) {
        buffer_printf(out, "stuck       %s ", item.kind);
        text_add_printable(out, span_of(item.id));
        buffer_printf(
            out, ": the link has dropped %u times within its %" PRIu64 " bytes; next try %s%s\n",
            item.tries, item.size_bytes, item.retry_in_ms ? "in " : "now",
            item.retry_in_ms ? units_format_roughly(item.retry_in_ms).text : "");
    }
}

static void describe_schedule(const struct status *status, const struct sampler *sampler,
                              struct buffer *out)
{
    int64_t next_ms = sampler_next_run_ms(sampler, status->now);
    buffer_printf(out, "schedule    %s: %" PRIu64 " sent, %" PRIu64 " failed, %" PRIu64 " missed",
                  sampler->schedule->name, sampler_sent_count(sampler), sampler->failed_count,
                  sampler_missed_count(sampler));
    if (TARRY_WITH_DEADBAND && sampler->schedule->deadband)
        buffer_printf(out, ", %" PRIu64 " unchanged", sampler->unchanged_count);
    buffer_printf(out, "; next %s%s\n", next_ms < 0 ? "once the clock is trusted" : "in ",
                  next_ms < 0 ? "" : units_format_roughly(next_ms).text);
    add_row(out, "            failing: ", status_schedule_error(sampler));
}

static void describe_certificates(const struct certificate_ends *ends, struct buffer *out)
{
    for (enum certificate_role role = 0; role < CERTIFICATE_ROLE_COUNT; role++)
        if (ends->ms[role])
            add_row(out, certificate_is_ending(ends->ms[role]) ? "WARNING     " : "certificate ",
                    certificate_describe_end(role, ends->ms[role]).text);
}

static void describe_pushed(const struct settings_status *settings, struct buffer *out)
{
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++)
        if (settings->pushed_ids[part])
            buffer_printf(out, "pushed      %s, by the push %s\n", push_part_name(part),
                          settings->pushed_ids[part]);
    add_row(out, "pushed      a spare password, by the push ", settings->spare_id);
    add_row(out, "trial       nothing is sent during the trial of the push ", settings->trial_id);
}

void status_as_text(const struct status *status, struct buffer *out)
{
    if (status->is_running) {
        add_row(out, "agent       running as ", status->id);
        if (status->upload_in_ms >= 0)
            add_row(out, "link        closed; the next upload is in ",
                    units_format_roughly(status->upload_in_ms).text);
        else
            add_row(out,
                    status->is_connected ? "link        connected to "
                                         : "link        not connected; trying ",
                    status->broker.text);
    } else {
        buffer_add_text(out, "agent       not running\n");
    }
    if (status->settings.fault)
        add_row(out, "BROKEN      the last configuration that worked is in use: ",
                status->settings.fault->text);
    if (TARRY_WITH_PUSH)
        describe_pushed(&status->settings, out);
    if (TARRY_WITH_CERTIFICATE_ENDS)
        describe_certificates(&status->certificate_ends, out);
    add_row(out, "blocked     the broker takes no messages for now: ", status->blocked);
    if (TARRY_WITH_BYTE_BUDGET && status->login_in_ms >= SECOND_MS)
        add_row(out, "refused     unless a secret changes, the next try is in ",
                units_format_roughly(status->login_in_ms).text);
    if (TARRY_WITH_BYTE_BUDGET)
        describe_month(status, out);
    describe_stuck(status, out);
    describe_spool(status, out);
    buffer_printf(out, "clock       %s", status->clock_is_trusted ? "trusted" : "not trusted");
    if (status->awaiting_clock_count)
        buffer_printf(out, "; %" PRIu64 " waiting until it is", status->awaiting_clock_count);
    buffer_add_byte(out, '\n');
    if (status->command_queue || status->inbox.size_bytes)
        describe_commands(status, out);
    if (TARRY_WITH_GROUPS && status->groups.size)
        describe_groups(status->groups, out);
    for (const struct sampler *sampler = status->samplers; TARRY_WITH_SCHEDULES && sampler;
         sampler = sampler->next)
        describe_schedule(status, sampler, out);
    if (status->dropped_log_lines)
        buffer_printf(out, "log         %" PRIu64 " lines dropped, because nothing read them\n",
                      status->dropped_log_lines);
    add_row(out, "last error  ", status->last_error);
}
