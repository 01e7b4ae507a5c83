#include "cli/cli.h"

#include "agent/agent.h"
#include "base/units.h"
#include "control/local_commands.h"
#include "office/check.h"
#include "office/setup.h"
#include "runtime/report.h"
#include "settings/sender_view.h"

enum target cli_target(const struct options *options)
{
    return options->values[OPTION_COMMAND] ? TARGET_COMMANDS : TARGET_TELEMETRY;
}

bool cli_load_login(const struct options *options, struct loaded *login, struct error *error)
{
    return loader_load(login, &(struct load_plan){.path = options->values[OPTION_CONFIG]}, error);
}

bool cli_read_duration(const char *flag, const char *text, int64_t *duration_ms,
                       struct error *error)
{
    if (!text)
        return true;
    if (!units_parse_duration(text, duration_ms, error))
        return FAIL_WITHIN(error, "%s", flag);
    if (*duration_ms < SECOND_MS || *duration_ms > MESSAGE_MAX_DELAY_MS)
        return FAIL(error, ERROR_USAGE,
                    "%s: the time is from 1s to 3650d (a bare number is milliseconds)", flag);
    return true;
}

bool cli_run(const struct options *options, struct error *error)
{
    return agent_run(options->values[OPTION_CONFIG], error);
}

static enum format format_of(const struct options *options)
{
    if (options->values[OPTION_JSON])
        return FORMAT_JSON;
    return options->values[OPTION_PROMETHEUS] ? FORMAT_PROMETHEUS : FORMAT_TEXT;
}

static bool run_query(const struct options *options, const struct request *request,
                      struct error *error)
{
    struct config config;
    bool is_done = sender_view_load(&config, options->values[OPTION_CONFIG], error);
    if (is_done)
        is_done = local_command_run(&config, request, error);
    config_free(&config);
    return is_done;
}

bool cli_status(const struct options *options, struct error *error)
{
    if (options->values[OPTION_JSON] && options->values[OPTION_PROMETHEUS])
        return FAIL(error, ERROR_USAGE, "give --json or --prometheus, not both");
    const struct request request = {.kind = REQUEST_STATUS, .format = format_of(options)};
    return run_query(options, &request, error);
}

bool cli_list(const struct options *options, struct error *error)
{
    const struct request request = {.kind = REQUEST_LIST, .format = format_of(options)};
    return run_query(options, &request, error);
}

bool cli_reload(const struct options *options, struct error *error)
{
    struct config config;
    bool is_done = sender_view_load_running(&config, options->values[OPTION_CONFIG], error) &&
                   local_command_run(&config, &(struct request){.kind = REQUEST_RELOAD}, error);
    config_free(&config);
    return is_done;
}

static bool read_remember(const char *text, struct message *notice, struct error *error)
{
    if (!text)
        return true;
    if (!units_parse_duration(text, &notice->remember_ms, error))
        return FAIL_WITHIN(error, "--remember");
    if (!notice->remember_ms)
        return FAIL(error, ERROR_USAGE, "--remember: with 0 the cancel would be forgotten at once");
    return true;
}

bool cli_cancel(const struct options *options, struct error *error)
{
    const char *const *values = options->values;
    struct message notice = {
        .key = span_of(values[OPTION_KEY]),
        .cancels = span_of(options->operand),
        .body = span_of(""),
        .target = values[OPTION_WAIT] ? TARGET_COMMANDS : cli_target(options),
        /* It goes ahead of its command, if that is still in the spool too. */
        .priority = PRIORITY_HIGH,
    };
    if (!options->operand)
        return FAIL(error, ERROR_USAGE, "tarry cancel needs the id that send has printed");
    if (!read_remember(values[OPTION_REMEMBER], &notice, error) || !message_check(&notice, error))
        return false;
    if (values[OPTION_REMOTE] && !notice.key.data && notice.target == TARGET_COMMANDS)
        report("warning: with no --key, the cancel goes to this machine's own id");
    if (values[OPTION_REMOTE])
        return cli_send_message(options, &notice, error);
    if (values[OPTION_WAIT] || values[OPTION_DEVICES] || values[OPTION_JSON])
        return FAIL(error, ERROR_USAGE, "--wait, --devices and --json go with --remote");
    if (values[OPTION_KEY] || values[OPTION_COMMAND] || values[OPTION_REMEMBER])
        return FAIL(error, ERROR_USAGE, "--key, --command and --remember go with --remote");
    const struct request request = {.kind = REQUEST_CANCEL, .message.id = notice.cancels};
    return run_query(options, &request, error);
}

bool cli_check(const struct options *options, struct error *error)
{
    return check_run(options->values[OPTION_CONFIG], error);
}

bool cli_setup(const struct options *options, struct error *error)
{
    const struct setup_request request = {
        .config_path = options->values[OPTION_CONFIG],
        .devices_path = options->values[OPTION_DEVICES],
        .operators = options->values[OPTION_OPERATOR],
        .prints = options->values[OPTION_PRINT] != NULL,
        .prunes = options->values[OPTION_PRUNE] != NULL,
    };
    if (request.prunes && !TARRY_WITH_SMALL_LADDERS)
        return FAIL_AS_LEFT_OUT(error, ERROR_USAGE, "--prune");
    if (request.operators && !TARRY_WITH_OFFICE)
        return FAIL_AS_LEFT_OUT(error, ERROR_USAGE, "--operator");
    if (request.operators && (!request.prints || !*request.operators))
        return FAIL(error, ERROR_USAGE,
                    "--operator takes a user's name and --print, since AMQP sets no permissions");
    if (request.prunes && request.prints)
        return FAIL(error, ERROR_USAGE,
                    "--prune changes the broker, and --print does not; choose one");
    return setup_run(&request, error);
}
