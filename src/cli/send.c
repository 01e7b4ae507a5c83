#include "cli/cli.h"

#include "base/text.h"
#include "base/units.h"
#include "control/sender.h"
#include "platform/file.h"
#include "runtime/report.h"
#include "state/timekeeper.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_BYTES = 128 * 1024,
};

static bool read_times(const char *const *values, struct message *message, struct error *error)
{
    if (values[OPTION_DELAY] && values[OPTION_AT])
        return FAIL(error, ERROR_USAGE, "give --delay or --at, not both");
    if (values[OPTION_DELAY] &&
        !units_parse_duration(values[OPTION_DELAY], &message->delay_ms, error))
        return FAIL_WITHIN(error, "--delay");
    if (values[OPTION_AT] && !units_parse_time(values[OPTION_AT], &message->at_ms, error))
        return FAIL_WITHIN(error, "--at");
    if (!values[OPTION_EXPIRE])
        return true;
    if (!units_parse_duration(values[OPTION_EXPIRE], &message->expire_ms, error))
        return FAIL_WITHIN(error, "--expire");
    return message->expire_ms ||
           FAIL(error, ERROR_USAGE, "--expire: with 0 the message could never be sent");
}

static bool read_flags(const struct options *options, struct message *message, struct error *error)
{
    const char *const *values = options->values;
    *message = (struct message){
        .id = span_of(values[OPTION_ID]),
        .key = span_of(values[OPTION_KEY]),
        .type = span_of(values[OPTION_TYPE]),
        .content_type = span_of(values[OPTION_CONTENT_TYPE]),
        .headers = buffer_span(&options->headers),
        .body = span_of(options->operand),
        .target = values[OPTION_COMMAND] ? TARGET_COMMANDS : TARGET_TELEMETRY,
        .is_held = values[OPTION_HOLD] != NULL,
    };
    if (values[OPTION_LINES] && options->operand)
        return FAIL(error, ERROR_USAGE, "--lines reads standard input, so it takes no BODY");
    if (values[OPTION_LINES] && values[OPTION_ID])
        return FAIL(error, ERROR_USAGE,
                    "--id cannot go with --lines, where each message has its own");
    return read_times(values, message, error) &&
           (!values[OPTION_PRIORITY] ||
            message_parse_priority(span_of(values[OPTION_PRIORITY]), &message->priority, error)) &&
           message_check(message, error);
}

static bool flush_and_print(struct sender *sender, struct error *error)
{
    struct error printing;
    bool flushed = sender_flush(sender, error);
    if (cli_print(&sender->ids, &printing) || !flushed)
        return flushed;
    *error = printing;
    return FAIL_WITHIN(error, "accepted, but the id cannot be shown");
}

static bool send_one(struct sender *sender, struct message message, struct error *error)
{
    struct buffer input = {0};
    bool read = true;
    if (!message.body.data) {
        /* One that is too large stops here, and is refused by its size. */
        read =
            file_read_rest(STDIN_FILENO, (size_t)sender->config->spool.max_message_bytes, &input) ||
            errno == EFBIG || FAIL_ERRNO(error, ERROR_IO, "cannot read standard input");
        message.body = buffer_span(&input);
    }
    bool added = read && sender_add(sender, &message, error);
    buffer_free(&input);
    return added && flush_and_print(sender, error);
}

static bool send_line(struct sender *sender, struct message message, struct span line,
                      struct error *error)
{
    if (!sender->accepted_count && !sender->request_count)
        line = text_without_bom(line);
    if (line.size && line.data[line.size - 1] == '\r')
        line.size--;
    message.body = line;
    if (sender_add(sender, &message, error))
        return !sender_is_full(sender) || flush_and_print(sender, error);
    /* The lines before a bad one are still sent. */
    struct error refusal = *error;
    if (flush_and_print(sender, error))
        *error = refusal;
    return false;
}

/* Whether all that there is of the input, with no LF in it, is several lines that end in CR. */
static bool ends_lines_in_cr(const struct sender *sender, struct span input)
{
    return !sender->accepted_count && input.size && !memchr(input.data, '\n', input.size) &&
           memchr(input.data, '\r', input.size - 1);
}

/* Sends the whole lines in `input`, and leaves the rest. */
static bool send_whole_lines(struct sender *sender, const struct message *message,
                             struct buffer *input, bool at_end, struct error *error)
{
    /* Past this not even a BOM and a CR can save a line, so it is refused before its end comes. */
    const size_t hopeless_bytes = (size_t)sender->config->spool.max_message_bytes + 4;
    struct span rest = buffer_span(input);
    if ((at_end || rest.size > hopeless_bytes) && ends_lines_in_cr(sender, rest))
        return FAIL(error, ERROR_BAD_DATA,
                    "the lines end in CR alone; convert them with tr '\\r' '\\n'");
    while (rest.size &&
           (at_end || rest.size > hopeless_bytes || memchr(rest.data, '\n', rest.size)))
        if (!send_line(sender, *message, span_cut(&rest, '\n'), error))
            return false;
    buffer_drop_front(input, input->size - rest.size);
    return flush_and_print(sender, error);
}

static bool send_lines(struct sender *sender, const struct message *message, struct error *error)
{
    struct buffer input = {0};
    bool going = true;
    for (ssize_t got = 1; going && got > 0;) {
        got = file_read_some(STDIN_FILENO, READ_BYTES, &input);
        if (got < 0)
            going = FAIL_ERRNO(error, ERROR_IO, "cannot read standard input");
        else if (!sender->accepted_count && text_is_utf16(buffer_span(&input)))
            going = FAIL(error, ERROR_BAD_DATA, "the input is UTF-16; convert it to UTF-8");
        else
            going = send_whole_lines(sender, message, &input, got == 0, error);
    }
    buffer_free(&input);
    return going || FAIL_WITHIN(error, "stopped at line %" PRIu64, sender->accepted_count + 1);
}

/* Without --command it is for agents whose commands come from [publish] exchange, which is rare. */
static void warn_if_misdirected(const struct config *config, const struct message *message)
{
    if (message->target == TARGET_TELEMETRY && message_needs_sender(message) &&
        span_is(span_of("telemetry"), config->destinations[TARGET_TELEMETRY].exchange))
        report("warning: this has gone to the exchange telemetry; --command reaches an agent");
}

bool cli_send_message(const struct options *options, struct message *message, struct error *error)
{
    struct config config = {0};
    struct sender sender = sender_open(&config);
    bool sent = config_load(&config, options->values[OPTION_CONFIG], CONFIG_FOR_SENDING, error);
    if (sent) {
        message->accepted = timekeeper_glance(&config.clock);
        sent = config_admits(&config, message, error) &&
               (options->values[OPTION_LINES] ? send_lines(&sender, message, error)
                                              : send_one(&sender, *message, error));
    }
    if (sent)
        warn_if_misdirected(&config, message);
    sender_close(&sender);
    config_free(&config);
    return sent;
}

bool cli_send(const struct options *options, struct error *error)
{
    struct message message;
    return read_flags(options, &message, error) && cli_send_message(options, &message, error);
}
