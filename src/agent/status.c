#include "agent/status.h"

#include "base/json.h"
#include "base/text.h"
#include "config/units.h"

#include <inttypes.h>

/* A text that is not known is NULL. */
struct status {
    const struct spool *spool;
    const struct journal *inbox;
    const struct census *census;
    bool is_running;
    bool is_connected;
    bool clock_is_trusted;
    bool inbox_is_full;
    const char *id;
    struct endpoint_text broker;
    const char *blocked;
    const char *last_error;
    const char *command_queue;
    uint64_t pending;
    uint64_t retrying;
    uint64_t awaiting_clock;
    uint64_t commands_awaiting_clock;
};

static uint64_t total(const struct status *status, unsigned counter)
{
    return ledger_total(&status->spool->ledger, counter);
}

static uint64_t count_class(const struct spool *spool, enum lane_class kind)
{
    return spool_count_class(spool, TARGET_TELEMETRY, kind) +
           spool_count_class(spool, TARGET_COMMANDS, kind);
}

static size_t count_running(const struct census *census)
{
    return census->counts[STAGE_RUNNING] + census->counts[STAGE_RUNNING_CANCELLED];
}

static const char *text_of(const struct error *trouble)
{
    return trouble->code ? trouble->text : NULL;
}

static void add_commands_as_json(const struct status *status, struct buffer *out)
{
    const struct census *census = status->census;
    json_text(out, ",\"commands\":{\"queue\":", status->command_queue);
    json_count(out, ",\"waiting\":", census->counts[STAGE_WAITING] - census->held_count);
    json_count(out, ",\"held\":", census->held_count);
    json_count(out, ",\"running\":", count_running(census));
    json_count(out, ",\"unreported\":", census->answer_count);
    for (enum outcome outcome = 0; outcome <= OUTCOME_REFUSED; outcome++)
        buffer_printf(out, ",\"%s\":%" PRIu64, command_outcome_name(outcome),
                      total(status, COUNT_COMMANDS_DONE + outcome));
    json_count(out, "},\"inbox\":{\"bytes\":", status->inbox->log.size_bytes);
    json_count(out, ",\"max_bytes\":", (uint64_t)status->inbox->config->inbox_bytes);
    json_flag(out, ",\"full\":", status->inbox_is_full);
    json_count(out, ",\"damaged\":", total(status, COUNT_INBOX_DAMAGED));
    json_text(out, ",\"error\":", text_of(&status->inbox->trouble));
    buffer_add_byte(out, '}');
}

static void describe_as_json(const struct status *status, struct buffer *out)
{
    json_flag(out, "{\"running\":", status->is_running);
    json_text(out, ",\"id\":", status->id);
    json_flag(out, ",\"connected\":", status->is_connected);
    json_span(out, ",\"broker\":", span_of(status->broker.text));
    json_text(out, ",\"blocked\":", status->blocked);
    json_count(out, ",\"pending\":", status->pending);
    json_count(out, ",\"confirmed\":", total(status, COUNT_CONFIRMED));
    json_count(out, ",\"retrying\":", status->retrying);
    json_count(out, ",\"refusals\":", total(status, COUNT_REFUSALS));
    json_count(out, ",\"spool\":{\"bytes\":", spool_size_bytes(status->spool));
    json_count(out, ",\"max_bytes\":", status->spool->max_size_bytes);
    json_text(out, ",\"error\":", text_of(&status->spool->trouble));
    json_count(out, "},\"dropped\":{\"expired\":", total(status, COUNT_EXPIRED));
    json_count(out, ",\"overflow\":", total(status, COUNT_OVERFLOW));
    json_count(out, ",\"damaged\":", total(status, COUNT_DAMAGED));
    json_count(out, ",\"cancelled\":", total(status, COUNT_CANCELLED));
    json_flag(out, "},\"clock\":{\"trusted\":", status->clock_is_trusted);
    json_count(out, ",\"waiting\":", status->awaiting_clock + status->commands_awaiting_clock);
    buffer_add_byte(out, '}');
    add_commands_as_json(status, out);
    json_text(out, ",\"last_error\":", status->last_error);
    buffer_add_text(out, "}\n");
}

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

static void describe_spool(const struct status *status, struct buffer *out)
{
    const struct spool *spool = status->spool;
    buffer_printf(out, "spool       %" PRIu64 " pending, %" PRIu64 " confirmed", status->pending,
                  total(status, COUNT_CONFIRMED));
    add_use(out, spool_size_bytes(spool), (int64_t)spool->max_size_bytes);
    if (status->retrying)
        buffer_printf(out, "retrying    %" PRIu64 " that the broker has refused\n",
                      status->retrying);
    add_row(out, "disk        ", text_of(&spool->trouble));
    buffer_printf(out,
                  "dropped     %" PRIu64 " expired, %" PRIu64 " overflow, %" PRIu64
                  " damaged, %" PRIu64 " cancelled\n",
                  total(status, COUNT_EXPIRED), total(status, COUNT_OVERFLOW),
                  total(status, COUNT_DAMAGED), total(status, COUNT_CANCELLED));
}

static void describe_commands(const struct status *status, struct buffer *out)
{
    const struct census *census = status->census;
    buffer_printf(out, "commands    %" PRIu64 " done", total(status, COUNT_COMMANDS_DONE));
    for (enum outcome outcome = 1; outcome <= OUTCOME_REFUSED; outcome++)
        if (total(status, COUNT_COMMANDS_DONE + outcome))
            buffer_printf(out, ", %" PRIu64 " %s", total(status, COUNT_COMMANDS_DONE + outcome),
                          command_outcome_name(outcome));
    add_row(out, status->command_queue ? "; from " : "",
            status->command_queue ? status->command_queue : "");
    buffer_printf(out, "inbox       %zu waiting, %zu held, %zu running",
                  census->counts[STAGE_WAITING] - census->held_count, census->held_count,
                  count_running(census));
    if (total(status, COUNT_INBOX_DAMAGED))
        buffer_printf(out, "; %" PRIu64 " records damaged", total(status, COUNT_INBOX_DAMAGED));
    add_use(out, status->inbox->log.size_bytes, status->inbox->config->inbox_bytes);
    if (status->inbox_is_full)
        buffer_add_text(out, "            full, so further commands wait on the broker\n");
    if (status->commands_awaiting_clock)
        buffer_printf(out,
                      "            %" PRIu64
                      " with a hold or a deadline cannot run until the clock is trusted\n",
                      status->commands_awaiting_clock);
    add_row(out, "disk        ", text_of(&status->inbox->trouble));
}

static void describe_as_text(const struct status *status, struct buffer *out)
{
    if (status->is_running) {
        add_row(out, "agent       running as ", status->id);
        add_row(out,
                status->is_connected ? "link        connected to "
                                     : "link        not connected; trying ",
                status->broker.text);
    } else {
        buffer_add_text(out, "agent       not running\n");
    }
    add_row(out, "blocked     the broker takes no messages for now: ", status->blocked);
    describe_spool(status, out);
    buffer_printf(out, "clock       %s", status->clock_is_trusted ? "trusted" : "not trusted");
    if (status->awaiting_clock + status->commands_awaiting_clock)
        buffer_printf(out, "; %" PRIu64 " waiting until it is",
                      status->awaiting_clock + status->commands_awaiting_clock);
    buffer_add_byte(out, '\n');
    if (status->command_queue || status->inbox->log.size_bytes)
        describe_commands(status, out);
    add_row(out, "last error  ", status->last_error);
}

void status_describe(const struct inquiry *inquiry, bool as_text, struct buffer *out)
{
    const struct config *config = inquiry->config;
    const struct spool *spool = inquiry->spool;
    const struct link *link = inquiry->link;
    bool is_trusted = inquiry->timekeeper->trusted;
    struct status status = {
        .spool = spool,
        .inbox = &inquiry->inbox->journal,
        .census = catalog_census(&inquiry->inbox->journal.catalog),
        .clock_is_trusted = is_trusted,
        .id = config->id,
        .pending = spool_count(spool, TARGET_TELEMETRY) + spool_count(spool, TARGET_COMMANDS) +
                   *inquiry->in_drop_folder,
        .retrying = count_class(spool, LANE_RETRY),
        .awaiting_clock = is_trusted ? 0 : count_class(spool, LANE_CLOCK),
        .commands_awaiting_clock = inbox_count_awaiting_clock(inquiry->inbox),
    };
    if (link) {
        status.is_running = true;
        status.is_connected = link_is_connected(link);
        status.inbox_is_full = link->commands->wants_everything && !status.inbox->trouble.code;
        status.broker = url_endpoint(link_url(link));
        status.blocked = link_blocked_reason(link);
        status.last_error = *link->last_error.text ? link->last_error.text : NULL;
        status.command_queue = config->handlers ? config->command_queue : NULL;
    }
    (as_text ? describe_as_text : describe_as_json)(&status, out);
}
