#include "amqp/channel_memory.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"
#include "control/query_client.h"
#include "office/errand.h"
#include "office/hints.h"
#include "office/policies.h"
#include "platform/clock.h"
#include "platform/folder.h"
#include "platform/process.h"

#include <inttypes.h>

enum {
    PROBE_DELAY_MS = 1000,
    /* If the resolution makes it longer than this, the probe has no delay. */
    LONGEST_PROBE_DELAY_MS = 10000,
};

/* The start of 2026: a clock that is before it is wrong for certain. */
#define EARLIEST_MS INT64_C(1767225600000)

struct checkup {
    enum step step; /* that is being tried */
    bool clock_is_trusted;
    struct credentials credentials;
    struct errand *errand;
    struct buffer out;
};

/* Shows the step, and moves on to the next. */
static bool show(struct checkup *checkup, const char *verdict, const char *text)
{
    struct error unused;
    buffer_printf(&checkup->out, "%-8s %-14s ", verdict, step_name(checkup->step++));
    text_add_printable(&checkup->out, span_of(text));
    buffer_add_byte(&checkup->out, '\n');
    cli_print(&checkup->out, &unused);
    return true;
}

/* A warning if there is one, and otherwise `text`. */
static bool pass(struct checkup *checkup, const char *warning, const char *text)
{
    return show(checkup, warning ? "warning" : "ok", warning ? warning : text);
}

static bool check_configuration(struct checkup *checkup, const char *path, struct error *error)
{
    struct config *config = &checkup->credentials.config;
    if (!credentials_load(&checkup->credentials, path, error))
        return false;
    const struct handler *handler = config->commands.handlers;
    while (handler && process_may_start(handler->exec[0]))
        handler = handler->next;
    return pass(checkup,
                handler ? config_printf(config, "cannot start %s", handler->exec[0]) : NULL,
                config->path);
}

static bool check_disk(const struct config *config, const char **warning, struct error *error)
{
    struct state_dir state;
    bool works = state_dir_open(&state, config, STATE_FOR_SENDER, error) &&
                 (read_fault_probe(state.drop) ||
                  FAIL_ERRNO(error, ERROR_IO, "cannot write to %s", config->state_dir));
    if (folder_is_in_ram(state.root))
        *warning = "state_dir is in RAM, so a power cut loses the backlog";
    else if (folder_is_not_roots(state.root))
        *warning = "root may do more than the agent: check as that user";
    state_dir_close(&state);
    return works;
}

static bool check_spool_and_agent(struct checkup *checkup, struct error *error)
{
    const struct config *config = &checkup->credentials.config;
    const char *disk_warning = NULL;
    if (!check_disk(config, &disk_warning, error))
        return false;

    struct query_client client;
    struct request request = {.kind = REQUEST_CHECK};
    struct buffer answer = {0};
    bool works = query_client_open(&client, config, STATE_FOR_READING, error) &&
                 query_client_ask(&client, &request, &answer, NULL, error);
    const char *warning = client.socket < 0 ? "not running, so nothing is sent" : NULL;
    if (span_find(buffer_span(&answer), span_of(QUERY_SCHEDULE_FAILING)))
        warning = "a schedule is failing: see tarry status";
    checkup->clock_is_trusted = span_starts_with(buffer_span(&answer), QUERY_CLOCK_TRUSTED);
    query_client_close(&client);
    buffer_free(&answer);
    return works && pass(checkup, disk_warning, config->state_dir) &&
           pass(checkup, warning, "running");
}

static bool check_clock(struct checkup *checkup, struct error *error)
{
    struct quantity_text now = units_format_time(clock_wall_ms());
    if (clock_wall_ms() < EARLIEST_MS)
        return FAIL(error, ERROR_UNAVAILABLE, "it says %s", now.text);
    return pass(checkup,
                checkup->clock_is_trusted ? NULL
                                          : "not trusted, so all that is set for a time of day "
                                            "waits: start NTP, or see [agent] clock",
                now.text);
}

static bool check_connection(struct checkup *checkup, struct error *error)
{
    bool is_open = errand_open(&checkup->errand, &checkup->credentials, error);
    if (!checkup->errand)
        return false;
    const struct url *url = errand_url(checkup->errand);
    const struct url *proxy = &checkup->credentials.config.broker.proxy;
    const struct url *peer = proxy->host ? proxy : url;
    struct endpoint_text peer_endpoint = url_endpoint(peer);
    struct endpoint_text broker_endpoint = url_endpoint(url);
    const char *const texts[] = {
        [CONNECT_DNS] = peer->host,
        [CONNECT_TCP] = peer_endpoint.text,
        [CONNECT_PROXY] = broker_endpoint.text,
        [CONNECT_TLS] = url->tls ? "the broker's certificate is verified" : "amqp:// is plain text",
        [CONNECT_LOGIN] = credentials_user(&checkup->credentials, url),
    };
    for (enum connect_stage stage = 0; stage < errand_stage(checkup->errand) + is_open; stage++) {
        if (stage == CONNECT_PROXY && !proxy->host)
            checkup->step++;
        else
            show(checkup, stage == CONNECT_TLS && !url->tls ? "skipped" : "ok", texts[stage]);
    }
    return is_open;
}

static bool check_topology(struct checkup *checkup, struct error *error)
{
    const struct config *config = &checkup->credentials.config;
    const struct destination *telemetry = &config->destinations[TARGET_TELEMETRY];
    const struct topology topologies[] = {
        {.destination = telemetry},
        {.destination = &config->destinations[TARGET_COMMANDS],
         .queue = config->commands.queue,
         .keys = config->commands.keys},
    };
    bool differs[TARGET_COUNT] = {0};
    bool skips_wait_queues = false;
    for (int i = 0; i < (config->commands.handlers ? TARGET_COUNT : 1); i++)
        if (!(config->broker.declare
                  ? errand_declare(checkup->errand, &topologies[i], &differs[i], error)
                  : errand_inspect(checkup->errand, &topologies[i], &skips_wait_queues, error)))
            return false;
    if (skips_wait_queues)
        return show(checkup, "warning", CHECK_WAIT_QUEUES_WARNING);
    if (!differs[TARGET_TELEMETRY] || !destination_parks(telemetry))
        return show(checkup, "ok", telemetry->exchange);
    show(checkup, "warning", "the exchange was there already, with other settings");
    policies_add_parking(&checkup->out, config, telemetry);
    return true;
}

static bool check_round_trip(struct checkup *checkup, struct error *error)
{
    struct config *config = &checkup->credentials.config;
    int64_t delay_ms =
        destination_round_delay_ms(&config->destinations[TARGET_TELEMETRY], PROBE_DELAY_MS);
    if (delay_ms > LONGEST_PROBE_DELAY_MS)
        delay_ms = 0;
    struct message_id id = message_make_id();
    struct message probe = {
        .id = span_of(id.text),
        .key = span_of(config_printf(config, "%s.probe", config->id)),
        .type = span_of(PROBE_TYPE),
        .delay_ms = delay_ms,
        .accepted = timekeeper_glance(&config->clock),
    };
    int64_t measured_ms;
    if (!config_admits(config, &probe, error) ||
        !errand_probe(checkup->errand, &probe, &measured_ms, error))
        return false;
    if (measured_ms < 0)
        return show(checkup, "skipped",
                    "the broker has confirmed a probe, but this login may not watch it arrive");
    const char *text = config_printf(config, "asked %" PRId64 " ms, measured %" PRId64 " ms",
                                     delay_ms, measured_ms);
    /* The broker's clock cuts to the millisecond too. */
    if (measured_ms < delay_ms - 2)
        return FAIL_WITH_HINT(error, ERROR_UNAVAILABLE,
                              "have an administrator run tarry setup, and set the policy that it "
                              "prints",
                              "the probe is early: %s", text);
    return show(checkup, "ok", text);
}

bool cli_check(const struct options *options, struct error *error)
{
    struct checkup checkup = {0};
    bool passed = check_configuration(&checkup, options->values[OPTION_CONFIG], error) &&
                  check_spool_and_agent(&checkup, error) && check_clock(&checkup, error) &&
                  check_connection(&checkup, error) && check_topology(&checkup, error) &&
                  check_round_trip(&checkup, error);
    if (!passed) {
        enum step step = checkup.step;
        show(&checkup, "FAILED", error->text);
        buffer_printf(&checkup.out, "cure: %s\n", step_hint(step, error));
        cli_print(&checkup.out, &(struct error){0});
        error_set(error, error->kind, "the check has failed at: %s", step_name(step));
    }
    errand_close(checkup.errand);
    credentials_free(&checkup.credentials);
    buffer_free(&checkup.out);
    return passed;
}
