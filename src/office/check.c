#include "office/check.h"

#include "base/text.h"
#include "base/units.h"
#include "control/query_client.h"
#include "fleet/history_topology.h"
#include "office/declare_topology.h"
#include "office/hints.h"
#include "office/history.h"
#include "office/permissions.h"
#include "office/policies.h"
#include "office/probe.h"
#include "platform/clock.h"
#include "platform/folder.h"
#include "platform/process.h"
#include "runtime/print.h"
#include "settings/loader.h"
#include "store/read_fault.h"
#include "uplink/router.h"

#include <inttypes.h>

enum {
    PROBE_DELAY_MS = 1000,
    /* If the resolution makes it longer than this, the probe has no delay. */
    LONGEST_PROBE_DELAY_MS = 10000,
};

struct check {
    enum step step; /* that is being tried */
    struct loaded loaded;
    bool clock_is_trusted;
    struct channel_memory telemetry_memory;
    struct buffer out;
};

static void show(struct check *check, const char *verdict, const char *text)
{
    struct error unused;
    buffer_printf(&check->out, "%-8s %-14s ", verdict, step_name(check->step));
    text_add_printable(&check->out, span_of(text));
    buffer_add_byte(&check->out, '\n');
    print_and_clear(&check->out, &unused);
}

/* Shows the warning if there is one, and otherwise `text`. */
static void pass(struct check *check, const char *warning, const char *text)
{
    show(check, warning ? "warning" : "ok", warning ? warning : text);
}

/* Returns the first program of a handler or a schedule that cannot be started, or NULL. */
static const char *find_bad_program(const struct config *config)
{
    for (const struct handler *each = config->commands.handlers; each; each = each->next)
        if (each->exec && !process_may_start(each->exec[0]))
            return each->exec[0];
    for (const struct schedule *each = config->schedules; each; each = each->next)
        if (each->exec && !process_may_start(each->exec[0]))
            return each->exec[0];
    return NULL;
}

static bool check_configuration(struct check *check, const char *path, struct error *error)
{
    struct loaded *loaded = &check->loaded;
    struct config *config = &loaded->config;
    check->step = STEP_CONFIGURATION;
    if (!loader_load(loaded, &(struct load_plan){.path = path}, error))
        return false;
    const char *text = config->path;
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++)
        if (loaded->pushed_parts & 1U << part)
            text = config_printf(config, "%s, pushed %s", text, push_part_name(part));
    const char *program = find_bad_program(config);
    if (loaded->may_lack_pushed && config->management.users)
        show(check, "warning", "this user cannot see what was pushed: check as the agent's user");
    pass(check, program ? config_printf(config, "cannot start %s", program) : NULL, text);
    return true;
}

static bool check_disk(const struct config *config, const char **warning, struct error *error)
{
    struct state_dir state;
    bool works = state_dir_open(&state, config, STATE_FOR_SENDER, error);
    if (works && !read_fault_probe(state.drop))
        works = FAIL_ERRNO(error, ERROR_IO, "cannot write to %s", config->state_dir);
    if (folder_is_in_ram(state.root))
        *warning = "state_dir is in RAM, so a power cut loses the backlog";
    else if (folder_is_not_roots(state.root))
        *warning = "root may do more than the agent: check as that user";
    state_dir_close(&state);
    return works;
}

static bool ask_agent(struct check *check, const char **warning, struct error *error)
{
    struct query_client client;
    struct buffer answer = {0};
    bool works = query_client_open(&client, &check->loaded.config, STATE_FOR_READING, error);
    if (works)
        works = query_client_ask(&client, &(struct request){.kind = REQUEST_CHECK}, &answer, error);
    if (!query_client_has_agent(&client))
        *warning = "not running, so nothing is sent";
    if (span_has_line(buffer_span(&answer), span_of(QUERY_SCHEDULE_FAILING)))
        *warning = "a schedule is failing: see tarry status";
    check->clock_is_trusted = span_has_line(buffer_span(&answer), span_of(QUERY_CLOCK_TRUSTED));
    query_client_close(&client);
    buffer_free(&answer);
    return works;
}

/* The agent knows best whether the spool works, so its answer belongs to that step. */
static bool check_spool_and_agent(struct check *check, struct error *error)
{
    const char *disk_warning = NULL;
    const char *agent_warning = NULL;
    check->step = STEP_SPOOL;
    if (!check_disk(&check->loaded.config, &disk_warning, error))
        return false;
    if (!ask_agent(check, &agent_warning, error))
        return false;
    pass(check, disk_warning, check->loaded.config.state_dir);
    check->step = STEP_AGENT;
    pass(check, agent_warning, "running");
    return true;
}

static bool check_clock(struct check *check, struct error *error)
{
    check->step = STEP_CLOCK;
    struct quantity_text now = units_format_time(clock_wall_ms());
    if (clock_wall_ms() < CLOCK_EARLIEST_MS)
        return FAIL(error, ERROR_UNAVAILABLE, "it says %s", now.text);
    const char *warning =
        "not trusted, so all that is set for a time of day waits: start NTP, or see [agent] clock";
    pass(check, check->clock_is_trusted ? NULL : warning, now.text);
    return true;
}

/* Shows the stages that have passed. `check->step` is left at the one that has failed, if any. */
static void show_connection(struct check *check, const struct broker_client *client, bool is_open)
{
    const struct url *url = client->url;
    const struct url *proxy = &check->loaded.config.broker.proxy;
    const struct url *peer = proxy->host ? proxy : url;
    struct endpoint_text peer_endpoint = url_endpoint(peer);
    struct endpoint_text broker_endpoint = url_endpoint(url);
    const struct {
        enum connect_stage stage;
        enum step step;
        const char *text;
    } stages[] = {
        {.stage = CONNECT_DNS, .step = STEP_DNS, .text = peer->host},
        {.stage = CONNECT_TCP, .step = STEP_TCP, .text = peer_endpoint.text},
        {.stage = CONNECT_PROXY, .step = STEP_PROXY, .text = broker_endpoint.text},
        {.stage = CONNECT_TLS, .step = STEP_TLS, .text = "the broker's certificate is verified"},
        {.stage = CONNECT_LOGIN,
         .step = STEP_LOGIN,
         .text = credentials_user(&check->loaded.credentials, &check->loaded.config.broker, url)},
    };
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        check->step = stages[i].step;
        if (!is_open && stages[i].stage == broker_client_stage(client))
            return;
        if (check->step == STEP_TLS && !url->tls)
            show(check, "skipped", "amqp:// is plain text");
        else if (check->step != STEP_PROXY || proxy->host)
            show(check, "ok", stages[i].text);
    }
}

static void show_certificates(struct check *check, struct broker_client *client, bool is_open)
{
    struct certificate_ends ends = {.ms[CERTIFICATE_CLIENT] =
                                        credentials_certificate_end_ms(&check->loaded.credentials)};
    if (is_open)
        ends = *connection_certificate_ends(broker_client_connection(client));
    enum step step = check->step;
    check->step = STEP_CERTIFICATES;
    for (enum certificate_role role = 0; role < CERTIFICATE_ROLE_COUNT; role++) {
        bool is_ending = certificate_is_ending(ends.ms[role]);
        if (is_ending || (is_open && ends.ms[role]))
            show(check, is_ending ? "warning" : "ok",
                 certificate_describe_end(role, ends.ms[role]).text);
    }
    check->step = step;
}

static struct topology topology_of(const struct config *config, enum target target)
{
    struct topology topology = {.destination = &config->destinations[target]};
    if (target == TARGET_COMMANDS) {
        topology.queue = config->commands.queue;
        topology.keys = config->commands.keys;
    }
    return topology;
}

/* `*learnt` is what the broker has shown of the topology. */
static bool try_topology(const struct config *config, struct broker_client *client,
                         enum target target, struct channel_memory *learnt, struct error *error)
{
    struct topology topology = topology_of(config, target);
    if (config->broker.declare)
        return declare_topology(client, &topology, learnt, error);
    return inspect_topology(client, &topology, learnt, error);
}

static bool check_topology(struct check *check, struct broker_client *client, struct error *error)
{
    const struct config *config = &check->loaded.config;
    const struct destination *telemetry = &config->destinations[TARGET_TELEMETRY];
    struct channel_memory *learnt = &check->telemetry_memory;
    struct channel_memory unused;
    check->step = STEP_TOPOLOGY;
    if (!try_topology(config, client, TARGET_TELEMETRY, learnt, error))
        return false;
    if (config->commands.handlers && !try_topology(config, client, TARGET_COMMANDS, &unused, error))
        return false;

    if (telemetry->scheme == SCHEME_LADDER &&
        !channel_memory_may_check(learnt, CHECK_WAIT_QUEUES)) {
        show(check, "warning", CHECK_WAIT_QUEUES_WARNING);
    } else if (learnt->differs && destination_parks(telemetry)) {
        show(check, "warning", "the exchange was there already, with other settings");
        policies_add_parking(&check->out, config, telemetry);
    } else {
        show(check, "ok", telemetry->exchange);
    }
    return true;
}

static bool check_round_trip(struct check *check, struct broker_client *client, struct error *error)
{
    struct config *config = &check->loaded.config;
    const struct destination *telemetry = &config->destinations[TARGET_TELEMETRY];
    check->step = STEP_ROUND_TRIP;
    int64_t delay_ms = destination_round_delay_ms(telemetry, PROBE_DELAY_MS);
    if (delay_ms > LONGEST_PROBE_DELAY_MS)
        delay_ms = 0;
    struct message_id id = message_make_id();
    struct message probe = {
        .id = span_of(id.text),
        .key = span_of(config_printf(config, "%s" PROBE_KEY_SUFFIX, config->id)),
        .type = span_of(PROBE_TYPE),
        .delay_ms = delay_ms,
        .accepted = timekeeper_now_stateless(&config->clock),
    };
    if (!config_admits(config, &probe, error))
        return false;
    int64_t measured_ms;
    if (!probe_send(client, telemetry, check->telemetry_memory, &probe, &measured_ms, error))
        return false;

    if (measured_ms < 0) {
        show(check, "skipped",
             "the broker has confirmed a probe, but this login may not watch it arrive");
        return true;
    }
    const char *text = config_printf(config, "asked %" PRId64 " ms, measured %" PRId64 " ms",
                                     delay_ms, measured_ms);
    /* The broker's clock cuts to the millisecond too. */
    if (measured_ms < delay_ms - 2)
        return FAIL_WITH_HINT(
            error, ERROR_UNAVAILABLE,
            "have an administrator run tarry setup, and set the policy that it prints",
            "the probe is early: %s", text);
    show(check, "ok", text);
    return true;
}

static bool check_command_queue(struct check *check, struct broker_client *client,
                                struct error *error)
{
    const struct config *config = &check->loaded.config;
    check->step = STEP_COMMAND_QUEUE;
    if (!config->commands.handlers)
        return true;
    if (!permissions_try_command_queue(client, config, error))
        return false;
    show(check, "ok", config->commands.queue);
    return true;
}

static bool check_keys(struct check *check, struct broker_client *client, struct error *error)
{
    bool is_complete;
    check->step = STEP_KEYS;
    if (!permissions_try_keys(client, &check->loaded.config, &is_complete, error))
        return false;
    if (is_complete)
        show(check, "ok", "the login may publish with each that the configuration names");
    else
        show(check, "skipped", "the broker allows too few channels to try them");
    return true;
}

static bool check_as_device(struct check *check, struct broker_client *client, struct error *error)
{
    if (!check_topology(check, client, error) || !check_command_queue(check, client, error) ||
        !check_round_trip(check, client, error))
        return false;
    /* It comes last, since a broker that limits channels closes the connection over it. */
    return !TARRY_WITH_KEY_SCREEN || check_keys(check, client, error);
}

static bool may_publish(const struct config *config, struct broker_client *client,
                        enum target target)
{
    /* Unlike a reading, this takes the same way whatever skip_ladder says. */
    const struct message any = {.type = span_of(HEALTH_TYPE)};
    struct name exchange = router_exchange(&config->destinations[target], &any, any.accepted);
    return !permissions_forbid_publishing(client, exchange.text, config->id);
}

/* An office has nothing to run or to read. Its login may send commands, but no telemetry. */
static bool is_office(const struct config *config, struct broker_client *client)
{
    /* It may repeat the devices' health schedule, for its key. */
    for (const struct schedule *each = config->schedules; each; each = each->next)
        if (!each->sends_status)
            return false;
    return !config->commands.handlers && !may_publish(config, client, TARGET_TELEMETRY) &&
           may_publish(config, client, TARGET_COMMANDS);
}

static bool check_as_office(struct check *check, struct broker_client *client, struct error *error)
{
    const struct config *config = &check->loaded.config;
    const struct topology commands = {.destination = &config->destinations[TARGET_COMMANDS]};
    check->step = STEP_COMMANDS;
    if (!broker_client_prepare_to_use(client, CLIENT_SENDER, commands, error))
        return false;
    show(check, "ok", "the login may send them, and no telemetry, so it is checked as an office's");

    check->step = STEP_HISTORY;
    struct stream_reader reader;
    struct error fault;
    if (stream_reader_open(&reader, client, history_name(config), &fault) &&
        stream_reader_find_end(&reader, &fault)) {
        show(check, "ok", reader.stream.text);
    } else {
        history_explain(config, &fault);
        show(check, "warning", error_describe(&fault).text);
    }
    return true;
}

static bool connect_as_agent(struct loaded *login, struct broker_client *client,
                             struct error *error)
{
    while (!broker_client_open(client, &login->config, &login->credentials, error)) {
        bool is_refused =
            error->kind == ERROR_FORBIDDEN && broker_client_stage(client) == CONNECT_LOGIN;
        if (!TARRY_WITH_PUSH || !is_refused ||
            !credentials_try_next_spare(&login->credentials, &login->config.broker))
            return false;
        broker_client_close(client);
    }
    return true;
}

static bool check_broker(struct check *check, struct error *error)
{
    struct broker_client client;
    bool has_passed = connect_as_agent(&check->loaded, &client, error);
    show_connection(check, &client, has_passed);
    if (has_passed && check->loaded.credentials.spare_number)
        show(check, "warning",
             "only a spare password works, which the agent takes at its next login");
    if (TARRY_WITH_CERTIFICATE_ENDS)
        show_certificates(check, &client, has_passed);
    if (has_passed && TARRY_WITH_OFFICE && is_office(&check->loaded.config, &client))
        has_passed = check_as_office(check, &client, error);
    else if (has_passed)
        has_passed = check_as_device(check, &client, error);
    broker_client_close(&client);
    return has_passed;
}

static bool check_all(struct check *check, const char *config_path, struct error *error)
{
    if (!check_configuration(check, config_path, error))
        return false;
    if (!check_spool_and_agent(check, error))
        return false;
    if (!check_clock(check, error))
        return false;
    return check_broker(check, error);
}

bool check_run(const char *config_path, struct error *error)
{
    struct check check = {0};
    bool has_passed = check_all(&check, config_path, error);
    if (!has_passed) {
        struct error unused;
        show(&check, "FAILED", error->text);
        buffer_printf(&check.out, "cure: %s\n", step_hint(check.step, error));
        print_and_clear(&check.out, &unused);
        error_set(error, error->kind, "the check has failed at: %s", step_name(check.step));
    }
    loaded_free(&check.loaded);
    buffer_free(&check.out);
    return has_passed;
}
