#include "cli/cli.h"

#include "base/text.h"
#include "office/listen.h"
#include "platform/clock.h"
#include "runtime/print.h"
#include "runtime/report.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SHOWN_BODY_BYTES = 1024 * 1024,
};

struct display {
    const char *exchange;
    const char *key;
    bool as_json;
    bool shows_all;
    int64_t wanted_count;
    char boot[17];
    bool is_shown; /* the delivery in hand */
    struct buffer line;
    struct buffer body;
    struct error error;
};

/* Measures by the sender's wall clock, or by its uptime if this is the same boot. Returns INT64_MIN
 * if neither is known. */
static int64_t measure_ms(const struct display *display, const struct delivery *delivery)
{
    if (delivery->accepted_ms >= 0)
        return clock_wall_ms() - delivery->accepted_ms;
    if (delivery->uptime_ms >= 0 && *display->boot && span_is(delivery->boot, display->boot))
        return clock_uptime_ms() - delivery->uptime_ms;
    return INT64_MIN;
}

static void add_delay(struct display *display, const char *name, int64_t delay_ms, bool is_known)
{
    struct buffer *line = &display->line;
    if (display->as_json && is_known)
        buffer_printf(line, "\"%s_ms\":%" PRId64 ",", name, delay_ms);
    else if (display->as_json)
        buffer_printf(line, "\"%s_ms\":null,", name);
    else if (is_known)
        buffer_printf(line, "%s %6" PRId64 " ms  ", name, delay_ms);
    else
        buffer_printf(line, "%s %6s ms  ", name, "?");
}

static void add_escaped(struct display *display, struct span text)
{
    if (display->as_json)
        text_add_json(&display->line, text);
    else
        text_add_printable(&display->line, text);
}

static void add_text(struct display *display, const char *name, struct span text)
{
    struct buffer *line = &display->line;
    buffer_printf(line, display->as_json ? "\"%s\":" : "%s=", name);
    add_escaped(display, text);
    buffer_add_text(line, display->as_json ? "," : "  ");
}

static void begin_delivery(void *context, const struct delivery *delivery)
{
    struct display *display = context;
    display->is_shown = display->shows_all || delivery->has_own_key;
    if (!display->is_shown)
        return;
    int64_t measured_ms = measure_ms(display, delivery);
    buffer_add_text(&display->line, display->as_json ? "{" : "");
    add_delay(display, "asked", delivery->delay_ms, delivery->delay_ms >= 0);
    add_delay(display, "measured", measured_ms, measured_ms != INT64_MIN);
    add_text(display, "key", delivery->key);
    add_text(display, "id", delivery->id);
    if (display->as_json || delivery->type.size)
        add_text(display, "type", delivery->type);
    if (display->as_json)
        buffer_printf(&display->line, "\"size\":%" PRIu64 ",\"body\":", delivery->body_size);
}

static void add_body(void *context, struct span part)
{
    struct display *display = context;
    if (display->is_shown)
        buffer_add(&display->body, span_at_most(part, SHOWN_BODY_BYTES - display->body.size));
}

static void end_delivery(void *context)
{
    struct display *display = context;
    if (!display->is_shown)
        return;
    add_escaped(display, buffer_span(&display->body));
    buffer_add_text(&display->line, display->as_json ? "}\n" : "\n");
    buffer_clear(&display->body);
    print_and_clear(&display->line, &display->error);
    display->wanted_count--;
}

static void announce(void *context)
{
    const struct display *display = context;
    report("listening to %s, for the key '%s'", display->exchange, display->key);
}

static bool is_done(void *context)
{
    const struct display *display = context;
    return !display->wanted_count || display->error.kind;
}

static bool listen_with(const struct config *config, const struct credentials *credentials,
                        const struct options *options, struct display *display, struct error *error)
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

    display->exchange = destination->exchange;
    display->key = wanted.key.data;

    const struct listener listener = {
        .callbacks = {.owner = display,
                      .begin_delivery = begin_delivery,
                      .add_body = add_body,
                      .end_delivery = end_delivery},
        .has_subscribed = announce,
        .is_done = is_done,
    };
    struct broker_client client;
    bool has_listened = broker_client_open(&client, config, credentials, error);
    if (has_listened)
        has_listened = listen_to_destination(&client, destination, display->key,
                                             config->broker.declare, &listener, error);
    broker_client_close(&client);
    if (!has_listened)
        return false;
    *error = display->error;
    return error->kind == ERROR_NONE;
}

bool cli_listen(const struct options *options, struct error *error)
{
    struct display display = {.as_json = options->values[OPTION_JSON] != NULL,
                              .wanted_count = INT64_MAX};
    const char *count = options->values[OPTION_COUNT];
    if (count && (!span_to_number(span_of(count), &display.wanted_count) || !display.wanted_count))
        return FAIL(error, ERROR_USAGE, "--count: '%.40s' is not a whole number from 1 up", count);
    uint64_t boot = clock_boot_id();
    if (boot)
        snprintf(display.boot, sizeof display.boot, "%016" PRIx64, boot);

    struct config config;
    struct credentials credentials;
    bool done = cli_load_login(options, &config, &credentials, error);
    if (done)
        done = listen_with(&config, &credentials, options, &display, error);
    credentials_free(&credentials);
    config_free(&config);
    buffer_free(&display.line);
    buffer_free(&display.body);
    return done;
}
