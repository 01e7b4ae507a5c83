#include "cli/cli.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/wait.h"
#include "control/sender.h"
#include "platform/clock.h"
#include "platform/file.h"
#include "platform/poller.h"
#include "runtime/print.h"
#include "runtime/report.h"
#include "settings/sender_view.h"
#include "state/state_dir.h"
#include "state/timekeeper.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_BYTES = 128 * 1024,
};

static void warn_if_past(const struct message *message)
{
    int64_t past_ms = clock_wall_ms() - message->at_ms;
    if (message->target == TARGET_COMMANDS && message->at_ms && past_ms > MINUTE_MS)
        report("warning: --at is %s in the past, so the command is due at once",
               units_format_roughly(past_ms).text);
}

bool cli_read_times(const struct options *options, struct message *message, struct error *error)
{
    const char *const *values = options->values;
    if (values[OPTION_DELAY] && values[OPTION_AT])
        return FAIL(error, ERROR_USAGE, "give --delay or --at, not both");
    if (values[OPTION_DELAY] &&
        !units_parse_duration(values[OPTION_DELAY], &message->delay_ms, error))
        return FAIL_WITHIN(error, "--delay");
    if (values[OPTION_AT] && !units_parse_time(values[OPTION_AT], &message->at_ms, error))
        return FAIL_WITHIN(error, "--at");
    warn_if_past(message);
    if (values[OPTION_BATCH] &&
        !units_parse_duration(values[OPTION_BATCH], &message->batch_ms, error))
        return FAIL_WITHIN(error, "--batch");
    if (!values[OPTION_EXPIRE])
        return true;
    if (!units_parse_duration(values[OPTION_EXPIRE], &message->expire_ms, error))
        return FAIL_WITHIN(error, "--expire");
    if (!message->expire_ms)
        return FAIL(error, ERROR_USAGE, "--expire: with 0 the message could never be sent");
    return true;
}

static bool read_flags(const struct options *options, struct message *message, struct error *error)
{
    const char *const *values = options->values;
    *message = (struct message){
        .id = span_of(values[OPTION_ID]),
        .key = span_of(values[OPTION_KEY]),
        .type = span_of(values[OPTION_TYPE]),
        .content_type = span_of(values[OPTION_CONTENT_TYPE]),
        .content_encoding = span_of(values[OPTION_CONTENT_ENCODING]),
        .headers = buffer_span(&options->headers),
        .body = span_of(options->operand),
        .target = cli_target(options),
        .is_held = values[OPTION_HOLD] != NULL,
    };
    if (values[OPTION_LINES] && options->operand)
        return FAIL(error, ERROR_USAGE, "--lines reads standard input, so it takes no BODY");
    if (values[OPTION_LINES] && values[OPTION_ID])
        return FAIL(error, ERROR_USAGE,
                    "--id cannot go with --lines, where each message has its own");
    if (!cli_read_times(options, message, error))
        return false;
    if (values[OPTION_PRIORITY] &&
        !message_parse_priority(span_of(values[OPTION_PRIORITY]), &message->priority, error))
        return false;
    return message_check(message, error);
}

/* The ids of the accepted messages are printed even if a later one is refused. */
static bool await_and_print(struct sender *sender, struct error *error)
{
    bool is_durable = sender_await(sender, error);
    struct buffer ids = sender_take_ids(sender);
    struct error print_error;
    bool is_printed = print_and_free(&ids, &print_error);
    if (!is_durable)
        return false;
    if (!is_printed) {
        *error = print_error;
        return FAIL_WITHIN(error, "accepted, but the id cannot be shown");
    }
    return true;
}

static bool offer_next_group(struct sender *sender, struct error *error)
{
    return await_and_print(sender, error) && sender_offer(sender, error);
}

static bool flush_and_print(struct sender *sender, struct error *error)
{
    return offer_next_group(sender, error) && await_and_print(sender, error);
}

/* A message with no body gets standard input as that, which is kept in `input`. */
static bool fill_body(const struct config *config, struct message *message, struct buffer *input,
                      struct error *error)
{
    if (message->body.data)
        return true;
    /* Reading stops once the body is too large, and the message is then refused by its size. */
    if (!file_read_rest(STDIN_FILENO, (size_t)config->spool.max_message_bytes, input) &&
        errno != EFBIG)
        return FAIL_ERRNO(error, ERROR_IO, "cannot read standard input");
    message->body = buffer_span(input);
    return true;
}

static bool send_one(struct sender *sender, const struct config *config, struct message message,
                     struct error *error)
{
    struct buffer input = {0};
    bool is_added =
        fill_body(config, &message, &input, error) && sender_add(sender, &message, error);
    buffer_free(&input);
    if (!is_added)
        return false;
    return flush_and_print(sender, error);
}

/* The lines before a bad one are still sent. If that fails, it is the earlier failure. */
static bool fail_after_flush(struct sender *sender, struct error *error)
{
    struct error refusal = *error;
    if (flush_and_print(sender, error))
        *error = refusal;
    return false;
}

static bool send_line(struct sender *sender, struct message message, struct span line,
                      struct error *error)
{
    if (!sender_has_begun(sender))
        line = text_without_bom(line);
    if (line.size && line.data[line.size - 1] == '\r')
        line.size--;
    message.body = line;
    if (sender_add(sender, &message, error))
        return sender_is_full(sender) ? offer_next_group(sender, error) : true;
    return fail_after_flush(sender, error);
}

/* Whether all that there is of the input, with no LF in it, is several lines that end in CR. */
static bool ends_lines_in_cr(const struct sender *sender, struct span input)
{
    return !sender_has_begun(sender) && input.size && !memchr(input.data, '\n', input.size) &&
           memchr(input.data, '\r', input.size - 1);
}

/* Sends the whole lines in `input`, and leaves the rest. */
static bool send_whole_lines(struct sender *sender, const struct config *config,
                             const struct message *message, struct buffer *input, bool at_end,
                             struct error *error)
{
    /* Past this not even a BOM and a CR can save a line, so it is refused before its end comes. */
    const size_t hopeless_bytes = (size_t)config->spool.max_message_bytes + 4;
    struct span rest = buffer_span(input);
    if ((at_end || rest.size > hopeless_bytes) && ends_lines_in_cr(sender, rest))
        return FAIL(error, ERROR_BAD_DATA,
                    "the lines end in CR alone; convert them with tr '\\r' '\\n'");
    while (rest.size &&
           (at_end || rest.size > hopeless_bytes || memchr(rest.data, '\n', rest.size)))
        if (!send_line(sender, *message, span_cut(&rest, '\n'), error))
            return false;
    buffer_drop_front(input, input->size - rest.size);
    /* No line waits for input that has yet to come. */
    bool has_more = !at_end && poller_await(STDIN_FILENO, POLLIN, 0);
    return has_more || flush_and_print(sender, error);
}

static bool send_lines(struct sender *sender, const struct config *config,
                       const struct message *message, struct error *error)
{
    struct buffer input = {0};
    bool going = true;
    for (ssize_t got = 1; going && got > 0;) {
        got = file_read_some(STDIN_FILENO, READ_BYTES, &input);
        if (got < 0) {
            error_set_errno(error, ERROR_IO, "cannot read standard input");
            going = fail_after_flush(sender, error);
        } else if (!sender_has_begun(sender) && text_is_utf16(buffer_span(&input))) {
            going = FAIL(error, ERROR_BAD_DATA, "the input is UTF-16; convert it to UTF-8");
        } else {
            going = send_whole_lines(sender, config, message, &input, got == 0, error);
        }
    }
    buffer_free(&input);
    if (!going)
        return FAIL_WITHIN(error, "stopped at line %" PRIu64, sender->accepted_count + 1);
    return true;
}

/* Without --command, a hold or a cancel reaches only agents that take their commands from [publish]
 * exchange, which is rare. */
static void warn_if_misdirected(const struct config *config, const struct message *message)
{
    if (message->target == TARGET_TELEMETRY && message_needs_sender(message) &&
        span_is(span_of("telemetry"), config->destinations[TARGET_TELEMETRY].exchange))
        report("warning: this has gone to the exchange telemetry; --command reaches an agent");
}

/* An office has no agent, so there a command would lie in the drop folder for ever. */
static void warn_if_stranded(const struct config *config, const struct message *message)
{
    bool is_command = message->target == TARGET_COMMANDS || message_needs_sender(message);
    if (TARRY_WITH_OFFICE && is_command && !state_dir_has_had_agent(config))
        report("warning: this is not sent until an agent runs here, and none ever has; --wait "
               "sends with no agent");
}

static bool send_with_config(const struct config *config, bool reads_lines, struct message *message,
                             struct error *error)
{
    message->accepted = timekeeper_now_stateless(&config->clock);
    if (!config_admits(config, message, error))
        return false;
    struct sender sender = sender_open(config);
    bool is_sent = reads_lines ? send_lines(&sender, config, message, error)
                               : send_one(&sender, config, *message, error);
    if (is_sent && sender.socket < 0)
        warn_if_stranded(config, message);
    sender_close(&sender);
    if (is_sent)
        warn_if_misdirected(config, message);
    return is_sent;
}

static bool send_with_login(const struct options *options, const struct loaded *login,
                            struct message message, struct error *error)
{
    const struct config *config = &login->config;
    struct buffer input = {0};
    bool is_done = fill_body(config, &message, &input, error);
    message.accepted = wait_now();
    config_default_key(config, &message);
    is_done = is_done && config_admits(config, &message, error) &&
              wait_send(options, login, message, error);
    buffer_free(&input);
    return is_done;
}

static bool send_and_wait(const struct options *options, const struct message *message,
                          struct error *error)
{
    if (!TARRY_WITH_OFFICE)
        return FAIL_AS_LEFT_OUT(error, ERROR_USAGE, "--wait");
    if (message->target != TARGET_COMMANDS)
        return FAIL(error, ERROR_USAGE,
                    "--wait goes with --command, since only those are answered");
    if (options->values[OPTION_LINES])
        return FAIL(error, ERROR_USAGE, "--wait is for one command, so it cannot go with --lines");
    struct loaded login;
    bool is_done =
        cli_load_login(options, &login, error) && send_with_login(options, &login, *message, error);
    loaded_free(&login);
    return is_done;
}

bool cli_send_message(const struct options *options, struct message *message, struct error *error)
{
    if (options->values[OPTION_WAIT])
        return send_and_wait(options, message, error);
    if (options->values[OPTION_DEVICES] || options->values[OPTION_JSON])
        return FAIL(error, ERROR_USAGE, "--devices and --json go with --wait");
    struct config config;
    bool is_sent = sender_view_load(&config, options->values[OPTION_CONFIG], error);
    if (is_sent)
        is_sent = send_with_config(&config, options->values[OPTION_LINES] != NULL, message, error);
    config_free(&config);
    return is_sent;
}

bool cli_send(const struct options *options, struct error *error)
{
    struct message message;
    if (!read_flags(options, &message, error))
        return false;
    return cli_send_message(options, &message, error);
}
