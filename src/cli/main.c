#include "cli/cli.h"
#include "cli/help.h"
#include "platform/kernel.h"
#include "platform/standard_streams.h"
#include "runtime/print.h"
#include "runtime/report.h"

#include <string.h>
#include <sysexits.h>

#define WAITING_OPTIONS                                                                            \
    (OPTION_BIT(OPTION_WAIT) | OPTION_BIT(OPTION_DEVICES) | OPTION_BIT(OPTION_JSON))
#define HISTORY_OPTIONS                                                                            \
    (OPTION_BIT(OPTION_KEY) | OPTION_BIT(OPTION_DEVICES) | OPTION_BIT(OPTION_SINCE) |              \
     OPTION_BIT(OPTION_JSON))

/* A command that a build leaves out keeps only its name. */
#define NEEDS(feature, function, text)                                                             \
    .run = (feature) ? (function) : NULL, .help = (feature) ? (text) : NULL

static const struct command {
    const char *name;
    bool (*run)(const struct options *options, struct error *error); /* NULL if it is left out */
    const char *help;
    uint64_t options; /* besides --config, which every command takes */
    bool takes_operand;
    bool only_prints; /* so it is of no use with standard output closed */
} commands[] = {
    {.name = "run", .run = cli_run, .help = help_run},
    {.name = "send",
     .run = cli_send,
     .help = help_send,
     .options = OPTION_BIT(OPTION_DELAY) | OPTION_BIT(OPTION_AT) | OPTION_BIT(OPTION_KEY) |
                OPTION_BIT(OPTION_ID) | OPTION_BIT(OPTION_TYPE) | OPTION_BIT(OPTION_HEADER) |
                OPTION_BIT(OPTION_CONTENT_TYPE) | OPTION_BIT(OPTION_PRIORITY) |
                OPTION_BIT(OPTION_EXPIRE) | OPTION_BIT(OPTION_COMMAND) | OPTION_BIT(OPTION_HOLD) |
                OPTION_BIT(OPTION_LINES) | OPTION_BIT(OPTION_CONTENT_ENCODING) |
                OPTION_BIT(OPTION_BATCH) | WAITING_OPTIONS,
     .takes_operand = true},
    {.name = "listen",
     NEEDS(TARRY_WITH_LISTEN, cli_listen, help_listen),
     .options = OPTION_BIT(OPTION_KEY) | OPTION_BIT(OPTION_COUNT) | OPTION_BIT(OPTION_COMMAND) |
                OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_TIMEOUT),
     .only_prints = true},
    {.name = "cancel",
     NEEDS(TARRY_WITH_CANCEL, cli_cancel, help_cancel),
     .options = OPTION_BIT(OPTION_REMOTE) | OPTION_BIT(OPTION_REMEMBER) | OPTION_BIT(OPTION_KEY) |
                OPTION_BIT(OPTION_COMMAND) | WAITING_OPTIONS,
     .takes_operand = true},
    {.name = "list",
     NEEDS(TARRY_WITH_LIST, cli_list, help_list),
     .options = OPTION_BIT(OPTION_JSON),
     .only_prints = true},
    {.name = "status",
     .run = cli_status,
     .help = help_status,
     .options = OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_PROMETHEUS),
     .only_prints = true},
    {.name = "check", NEEDS(TARRY_WITH_CHECK, cli_check, help_check)},
    {.name = "unpark",
     NEEDS(TARRY_WITH_SETUP, cli_unpark, help_unpark),
     .options = OPTION_BIT(OPTION_COMMAND)},
    {.name = "setup",
     NEEDS(TARRY_WITH_SETUP, cli_setup, help_setup),
     .options = OPTION_BIT(OPTION_DEVICES) | OPTION_BIT(OPTION_PRINT) | OPTION_BIT(OPTION_PRUNE) |
                OPTION_BIT(OPTION_OPERATOR)},
    {.name = "reload", NEEDS(TARRY_WITH_RELOAD_COMMAND, cli_reload, help_reload)},
    {.name = "push",
     NEEDS(TARRY_WITH_PUSH, cli_push, help_push),
     .options = OPTION_BIT(OPTION_KEY) | OPTION_BIT(OPTION_SETTINGS) | OPTION_BIT(OPTION_CA) |
                OPTION_BIT(OPTION_CERT) | OPTION_BIT(OPTION_PASSWORD_FILE) |
                OPTION_BIT(OPTION_SPARE) | OPTION_BIT(OPTION_RESET) | WAITING_OPTIONS |
                OPTION_BIT(OPTION_ID) | OPTION_BIT(OPTION_DELAY) | OPTION_BIT(OPTION_AT) |
                OPTION_BIT(OPTION_HOLD) | OPTION_BIT(OPTION_EXPIRE)},
    {.name = "csr",
     NEEDS(TARRY_WITH_PUSH, cli_csr, help_csr),
     .options = OPTION_BIT(OPTION_KEY) | OPTION_BIT(OPTION_WAIT),
     .only_prints = true},
    {.name = "fleet",
     NEEDS(TARRY_WITH_OFFICE, cli_fleet, help_fleet),
     .options = HISTORY_OPTIONS | OPTION_BIT(OPTION_SILENT) | OPTION_BIT(OPTION_PROMETHEUS),
     .only_prints = true},
    {.name = "results",
     NEEDS(TARRY_WITH_OFFICE, cli_results, help_results),
     .options = HISTORY_OPTIONS | OPTION_BIT(OPTION_ID),
     .only_prints = true},
};

static bool print_help(const struct command *only, struct error *error)
{
    struct buffer text = {0};
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++)
        if (command->run && (!only || command == only))
            buffer_printf(&text, "%s\n", command->help);
    buffer_add_text(&text, help_configuration);
    return print_and_free(&text, error);
}

static bool print_version(struct error *error)
{
    struct buffer text = {0};
    buffer_add_text(&text, "tarry " TARRY_VERSION "\n");
    return print_and_free(&text, error);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

/* A command that does a job, such as `send`, does it even if nobody wants to see its output. */
static bool prepare_output(const struct command *command, const struct options *options,
                           struct error *error)
{
    if (!standard_output_is_closed())
        return true;
    if (command->only_prints || options->values[OPTION_PRINT])
        return FAIL(error, ERROR_IO, "standard output is closed");
    standard_output_discard();
    return true;
}

static bool dispatch(const struct options *options, struct error *error)
{
    const struct command *command = find_command(options->command);
    if (options->command && strcmp(options->command, "help") == 0)
        return print_help(find_command(options->operand), error);
    if (options->command && !command)
        return FAIL(error, ERROR_USAGE, "unknown command '%.40s'; see tarry --help",
                    options->command);
    if (command && !command->run)
        return FAIL(error, ERROR_USAGE, "this build of tarry leaves the command %s out",
                    command->name);
    if (options->values[OPTION_HELP])
        return print_help(command, error);
    if (options->values[OPTION_VERSION])
        return print_version(error);
    if (!command)
        return FAIL(error, ERROR_USAGE,
                    "a command is needed, such as run, send or status; see tarry --help");
    if (!options_restrict(options, command->options | OPTION_BIT(OPTION_CONFIG),
                          command->takes_operand, error))
        return false;
    if (!kernel_check(error) || !prepare_output(command, options, error))
        return false;
    return command->run(options, error);
}

int main(int count, char **arguments)
{
    if (!standard_streams_reserve())
        return EX_OSFILE;
    struct options options;
    struct error error;
    bool done = options_parse(&options, count > 0 ? arguments + 1 : arguments, &error);
    if (done)
        done = dispatch(&options, &error);
    buffer_free(&options.headers);
    if (!done)
        report("%s", error_describe(&error).text);
    report_finish();
    return done ? EX_OK : error_exit_code(error.kind);
}
