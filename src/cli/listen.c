#include "cli/cli.h"

#include "base/units.h"
#include "cli/listen_line.h"
#include "office/listen.h"
#include "platform/clock.h"
#include "runtime/report.h"

#include <inttypes.h>

struct display {
    bool as_json;
    bool shows_all;
    int64_t wanted_count; /* of lines; 0 if there is no limit */
    int64_t shown_count;
    bool is_shown; /* the delivery in hand */
    struct heard_message message;
    struct error error;
};

static bool is_done(const void *context)
{
    const struct display *display = context;
    bool has_enough = display->wanted_count && display->shown_count == display->wanted_count;
    return has_enough || display->error.kind != ERROR_NONE;
}

static bool claims_to_be_batch(const struct heard_message *message)
{
    return TARRY_WITH_BATCHES && heard_message_text(message, HEARD_BATCH_STEPS).size;
}

static void begin_delivery(void *context, const struct delivery *delivery)
{
    struct display *display = context;
    display->is_shown = display->shows_all || delivery->has_own_key;
    if (display->is_shown)
        heard_message_begin(&display->message, delivery);
}

static void add_body(void *context, struct span part)
{
    struct display *display = context;
    /* A push may hold a password. */
    if (!display->is_shown || span_is(heard_message_text(&display->message, HEARD_TYPE), PUSH_TYPE))
        return;
    bool needs_all = display->as_json || claims_to_be_batch(&display->message);
    heard_message_add_body(&display->message, part, needs_all ? SIZE_MAX : LISTEN_LINE_SHOWN_BYTES);
}

static void show_line(struct display *display, const struct unpacked_batch *batch)
{
    if (display->as_json)
        listen_line_print_json(&display->message, batch, &display->error);
    else
        listen_line_print_text(&display->message, batch, &display->error);
    display->shown_count++;
}

static void show_batch(struct display *display)
{
    const struct heard_message *message = &display->message;
    struct unpacked_batch batch;
    struct error fault;
    if (unpacked_batch_open(&batch, heard_message_text(message, HEARD_BATCH_STEPS),
                            heard_message_text(message, HEARD_CONTENT_ENCODING),
                            heard_message_text(message, HEARD_BODY), &fault)) {
        while (!is_done(display) && unpacked_batch_next(&batch))
            show_line(display, &batch);
    } else {
        report("cannot unpack the batch '%.*s', so it is shown as it is: %s",
               SPAN_ARGS(heard_message_text(message, HEARD_ID)), fault.text);
        show_line(display, NULL);
    }
    unpacked_batch_free(&batch);
}

static void end_delivery(void *context)
{
    struct display *display = context;
    if (!display->is_shown || !heard_message_check(&display->message, &display->error))
        return;
    if (claims_to_be_batch(&display->message))
        show_batch(display);
    else
        show_line(display, NULL);
    heard_message_free(&display->message);
}

static bool listen_with(const struct config *config, const struct credentials *credentials,
                        const struct options *options, int64_t end_ms, struct display *display,
                        struct error *error)
{
    struct message wanted = {
        .key = span_of(options->values[OPTION_KEY]),
        .target = cli_target(options),
    };
    if (!message_check(&wanted, error))
        return false;
    /* With no key it shows everything, unless that would take a wildcard on a direct exchange. */
    const struct destination *destination = &config->destinations[wanted.target];
    display->shows_all = !wanted.key.data &&
                         (destination->type != EXCHANGE_DIRECT || destination_parks(destination));
    if (display->shows_all)
        wanted.key = span_of("#");
    config_default_key(config, &wanted);
    /* A queue on the destination itself would take what has to be parked. */
    if (destination_parks(destination) && destination_takes_direct(destination))
        report("warning: with skip_ladder = yes, readings that have no delay are not shown");

    const struct listener listener = {
        .destination = destination,
        .key = wanted.key.data,
        .end_ms = end_ms,
        .callbacks = {.owner = display,
                      .begin_delivery = begin_delivery,
                      .add_body = add_body,
                      .end_delivery = end_delivery},
        .owner = display,
        .is_done = is_done,
    };
    if (!listen_run(&listener, config, credentials, error))
        return false;
    *error = display->error;
    if (error->kind == ERROR_NONE && display->shown_count < display->wanted_count)
        return FAIL(error, ERROR_TRY_LATER,
                    "the time is up, and only %" PRId64 " of %" PRId64 " have come",
                    display->shown_count, display->wanted_count);
    return error->kind == ERROR_NONE;
}

/* Gives the uptime at which to stop. */
static bool read_timeout(const char *text, int64_t *end_ms, struct error *error)
{
    *end_ms = INT64_MAX;
    if (!text)
        return true;
    int64_t timeout_ms;
    if (!units_parse_duration(text, &timeout_ms, error))
        return FAIL_WITHIN(error, "--timeout");
    if (!timeout_ms)
        return FAIL(error, ERROR_USAGE, "--timeout: 0 leaves no time to connect");
    int64_t now_ms = clock_uptime_ms();
    if (timeout_ms < INT64_MAX - now_ms)
        *end_ms = now_ms + timeout_ms;
    return true;
}

bool cli_listen(const struct options *options, struct error *error)
{
    struct display display = {.as_json = options->values[OPTION_JSON] != NULL};
    const char *count = options->values[OPTION_COUNT];
    if (count && (!span_to_number(span_of(count), &display.wanted_count) || !display.wanted_count))
        return FAIL(error, ERROR_USAGE, "--count: '%.40s' is not a whole number from 1 up", count);
    int64_t end_ms;
    if (!read_timeout(options->values[OPTION_TIMEOUT], &end_ms, error))
        return false;

    struct loaded login;
    bool done = cli_load_login(options, &login, error);
    if (done)
        done = listen_with(&login.config, &login.credentials, options, end_ms, &display, error);
    loaded_free(&login);
    heard_message_free(&display.message);
    return done;
}
