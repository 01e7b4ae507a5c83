#include "agent/status.h"

#include "base/text.h"
#include "config/units.h"

#include <inttypes.h>

static uint64_t total(const struct status *status, enum counter counter)
{
    return ledger_total(&status->spool->ledger, counter);
}

static uint64_t count_class(const struct status *status, enum lane_class kind)
{
    return spool_count_class(status->spool, TARGET_TELEMETRY, kind) +
           spool_count_class(status->spool, TARGET_COMMANDS, kind);
}

static uint64_t count_pending(const struct status *status)
{
    return spool_count(status->spool, TARGET_TELEMETRY) +
           spool_count(status->spool, TARGET_COMMANDS) + status->in_drop_folder;
}

static uint64_t count_awaiting_clock(const struct status *status)
{
    return status->clock_is_trusted ? 0 : count_class(status, LANE_CLOCK);
}

static const char *disk_trouble(const struct status *status)
{
    return status->spool->trouble.code ? status->spool->trouble.text : NULL;
}

/* `lead` is the punctuation and the name that come before the value. */
static void json_text(struct buffer *out, const char *lead, const char *text)
{
    buffer_add_text(out, lead);
    if (text)
        text_add_json(out, span_of(text));
    else
        buffer_add_text(out, "null");
}

static void json_flag(struct buffer *out, const char *lead, bool flag)
{
    buffer_printf(out, "%s%s", lead, flag ? "true" : "false");
}

static void json_count(struct buffer *out, const char *lead, uint64_t count)
{
    buffer_printf(out, "%s%" PRIu64, lead, count);
}

static void describe_as_json(const struct status *status, struct buffer *out)
{
    struct endpoint_text broker =
        status->url ? url_endpoint(status->url) : (struct endpoint_text){""};
    json_flag(out, "{\"running\":", status->is_running);
    json_text(out, ",\"id\":", status->id);
    json_flag(out, ",\"connected\":", status->is_connected);
    json_text(out, ",\"broker\":", status->url ? broker.text : NULL);
    json_text(out, ",\"blocked\":", status->blocked);
    json_count(out, ",\"pending\":", count_pending(status));
    json_count(out, ",\"confirmed\":", total(status, COUNT_CONFIRMED));
    json_count(out, ",\"retrying\":", count_class(status, LANE_RETRY));
    json_count(out, ",\"refusals\":", total(status, COUNT_REFUSALS));
    json_count(out, ",\"spool\":{\"bytes\":", spool_size_bytes(status->spool));
    json_count(out, ",\"max_bytes\":", status->spool->max_size_bytes);
    json_text(out, ",\"error\":", disk_trouble(status));
    json_count(out, "},\"dropped\":{\"expired\":", total(status, COUNT_EXPIRED));
    json_count(out, ",\"overflow\":", total(status, COUNT_OVERFLOW));
    json_count(out, ",\"damaged\":", total(status, COUNT_DAMAGED));
    json_flag(out, "},\"clock\":{\"trusted\":", status->clock_is_trusted);
    json_count(out, ",\"waiting\":", count_awaiting_clock(status) + status->command_awaits_clock);
    json_text(out, "},\"commands\":{\"queue\":", status->command_queue);
    json_text(out, ",\"current\":", status->command_id);
    json_count(out, ",\"done\":", total(status, COUNT_COMMANDS_DONE));
    json_count(out, ",\"failed\":", total(status, COUNT_COMMANDS_FAILED));
    json_count(out, ",\"refused\":", total(status, COUNT_COMMANDS_REFUSED));
    json_text(out, "},\"last_error\":", status->last_error);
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

static void describe_spool(const struct status *status, struct buffer *out)
{
    const struct spool *spool = status->spool;
    buffer_printf(
        out, "spool       %" PRIu64 " pending, %" PRIu64 " confirmed; %" PRIu64 "K of %s used\n",
        count_pending(status), total(status, COUNT_CONFIRMED),
        (spool_size_bytes(spool) + 1023) / 1024,
        units_format_size((int64_t)spool->max_size_bytes).text);
    if (count_class(status, LANE_RETRY))
        buffer_printf(out, "retrying    %" PRIu64 " that the broker has refused\n",
                      count_class(status, LANE_RETRY));
    add_row(out, "disk        ", disk_trouble(status));
    buffer_printf(
        out, "dropped     %" PRIu64 " expired, %" PRIu64 " overflow, %" PRIu64 " damaged\n",
        total(status, COUNT_EXPIRED), total(status, COUNT_OVERFLOW), total(status, COUNT_DAMAGED));
}

static void describe_as_text(const struct status *status, struct buffer *out)
{
    if (status->is_running) {
        add_row(out, "agent       running as ", status->id);
        add_row(out,
                status->is_connected ? "link        connected to "
                                     : "link        not connected; trying ",
                url_endpoint(status->url).text);
    } else {
        buffer_add_text(out, "agent       not running\n");
    }
    add_row(out, "blocked     the broker takes no messages for now: ", status->blocked);
    describe_spool(status, out);

    buffer_printf(out, "clock       %s", status->clock_is_trusted ? "trusted" : "not trusted");
    if (count_awaiting_clock(status) || status->command_awaits_clock)
        buffer_printf(out, "; %" PRIu64 " waiting until it is",
                      count_awaiting_clock(status) + status->command_awaits_clock);
    buffer_add_byte(out, '\n');
    if (status->command_queue) {
        buffer_printf(out,
                      "commands    %" PRIu64 " done, %" PRIu64 " failed, %" PRIu64 " refused; ",
                      total(status, COUNT_COMMANDS_DONE), total(status, COUNT_COMMANDS_FAILED),
                      total(status, COUNT_COMMANDS_REFUSED));
        add_row(out, "from ", status->command_queue);
    }
    add_row(out, "in hand     ", status->command_id);
    add_row(out, "last error  ", status->last_error);
}

void status_describe(const struct status *status, bool as_json, struct buffer *out)
{
    (as_json ? describe_as_json : describe_as_text)(status, out);
}
