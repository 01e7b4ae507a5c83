#include "agent/agent.h"
#include "cli/cli.h"
#include "runtime/report.h"

#include <fcntl.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

static bool cli_run(const struct options *options, struct error *error)
{
    return agent_run(options->values[OPTION_CONFIG], error);
}

static const struct command {
    const char *name;
    bool (*run)(const struct options *options, struct error *error);
    unsigned options;
    const char *help;
} commands[] = {
    {"run", cli_run, 0,
     "tarry run\n"
     "  The agent, in the foreground. SIGTERM stops it, and SIGHUP reloads it.\n"
     "  Example: tarry run -c ./tarry.conf\n"},
    {"send", cli_send, OPTION_BIT(OPTION_LINES + 1) - OPTION_BIT(OPTION_DELAY),
     "tarry send [FLAGS] [BODY]\n"
     "  Puts a message on flash, and prints its id. With no BODY it reads standard input.\n"
     "  -d, --delay DURATION     such as 250ms, 5s, 1h30m or 2d\n"
     "      --at TIME            such as 2030-06-01T06:00:00Z\n"
     "  -k, --key KEY            the routing key\n"
     "      --id ID              in place of a random one\n"
     "      --type NAME          for a command, the [command NAME] that runs\n"
     "  -H, --header NAME=VALUE\n"
     "      --content-type TYPE\n"
     "      --priority high|normal|low\n"
     "      --expire DURATION    worthless this long after it is due\n"
     "      --command            send to the command exchange\n"
     "      --hold               deliver at once; the receiving agent runs it when it is due\n"
     "      --lines              each line of standard input is a message\n"
     "  Example: tarry send -d 90s -k boiler.temperature 71.5\n"},
    {"listen", cli_listen,
     OPTION_BIT(OPTION_KEY) | OPTION_BIT(OPTION_COUNT) | OPTION_BIT(OPTION_COMMAND) |
         OPTION_BIT(OPTION_JSON),
     "tarry listen [--key KEY] [--count N] [--command] [--json]\n"
     "  Prints messages as they arrive, with the delay asked for and the delay measured.\n"
     "  Example: tarry listen -k 'boiler.#' --count 1\n"},
    {"cancel", cli_cancel,
     OPTION_BIT(OPTION_REMOTE) | OPTION_BIT(OPTION_KEY) | OPTION_BIT(OPTION_COMMAND),
     "tarry cancel ID\n"
     "  Removes a message that is still in the spool.\n"
     "tarry cancel --remote [--command] [--key KEY] ID\n"
     "  Tells the receiving agent to drop a command. Give the flags that it was sent with.\n"
     "  Example: tarry cancel --remote --command -k pump-7 valve-1\n"},
    {"list", cli_list, OPTION_BIT(OPTION_JSON),
     "tarry list [--json]\n"
     "  Shows what waits in the spool and the inbox, when it is due, and failed commands.\n"
     "  Example: tarry list | less\n"},
    {"status", cli_status, OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_PROMETHEUS),
     "tarry status [--json | --prometheus]\n"
     "  Shows the link, the spool, the clock, commands, schedules and the last error.\n"
     "  Example: tarry status --json | jq .pending\n"},
    {"check", cli_check, 0,
     "tarry check\n"
     "  Tries all from the configuration to a delayed round trip, and names the cure.\n"
     "  Example: sudo -u tarry tarry check\n"},
    {"unpark", cli_unpark, OPTION_BIT(OPTION_COMMAND),
     "tarry unpark [--command]\n"
     "  Publishes again what was parked for want of a consumer.\n"
     "  Example: tarry unpark -c admin.conf\n"},
    {"setup", cli_setup,
     OPTION_BIT(OPTION_DEVICES) | OPTION_BIT(OPTION_PRINT) | OPTION_BIT(OPTION_PRUNE),
     "tarry setup [--devices FILE] [--print | --prune]\n"
     "  Declares both exchanges and their ladders on the broker.\n"
     "      --devices FILE       and a command queue for the id on each line\n"
     "      --print              write RabbitMQ definitions instead, with each device's "
     "permissions\n"
     "      --prune              first delete the empty wait queues that resolution and max_delay\n"
     "                           leave unused\n"
     "  Example: tarry setup --devices devices.txt\n"},
};

static bool print_help(const struct command *only, struct error *error)
{
    struct buffer text = {0};
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++)
        if (!only || command == only)
            buffer_printf(&text, "%s\n", command->help);
    buffer_add_text(
        &text, "The configuration is -c FILE, else $TARRY_CONFIG, else /etc/tarry/tarry.conf.\n");
    bool printed = cli_print(&text, error);
    buffer_free(&text);
    return printed;
}

static bool print_version(struct error *error)
{
    struct buffer text = {0};
    buffer_add_text(&text, "tarry " TARRY_VERSION "\n");
    bool printed = cli_print(&text, error);
    buffer_free(&text);
    return printed;
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

static bool dispatch(const struct options *options, struct error *error)
{
    const struct command *command = find_command(options->command);
    if (options->command && strcmp(options->command, "help") == 0)
        return print_help(find_command(options->operand), error);
    if (options->command && !command)
        return FAIL(error, ERROR_USAGE, "unknown command '%.40s'; see tarry --help",
                    options->command);
    if (options->values[OPTION_HELP])
        return print_help(command, error);
    if (options->values[OPTION_VERSION])
        return print_version(error);
    if (!command)
        return FAIL(error, ERROR_USAGE,
                    "a command is needed, such as run, send or status; see tarry --help");
    return options_restrict(options, command->options | OPTION_BIT(OPTION_CONFIG),
                            command->run == cli_send || command->run == cli_cancel, error) &&
           command->run(options, error);
}

/* Started with one of them closed, the log would end up in whatever file is opened next. */
static void occupy_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) /* NOLINT(*-cloexec-open) */
            _exit(EX_OSFILE);
}

int main(int count, char **arguments)
{
    occupy_standard_descriptors();
    struct options options;
    struct error error;
    bool done =
        options_parse(&options, arguments + (count > 0), &error) && dispatch(&options, &error);
    buffer_free(&options.headers);
    if (!done)
        report("%s", error_describe(&error).text);
    return done ? EX_OK : error_exit_code(error.kind);
}
