#include "office/hints.h"

static const struct {
    const char *name;
    const char *hint;
} steps[STEP_COUNT] = {
    [STEP_CONFIGURATION] =
        {.name = "configuration",
         .hint = "correct it, and let the agent's user read its files; see tarry.conf(5)"},
    [STEP_SPOOL] =
        {.name = "spool",
         .hint = "free or repair the disk, or set state_dir to a folder that this user may write"},
    [STEP_AGENT] = {.name = "agent", .hint = ""},
    [STEP_CLOCK] = {.name = "clock", .hint = "start NTP, or set the date"},
    [STEP_DNS] = {.name = "DNS",
                  .hint = "correct the host in url, or bring up the network and /etc/resolv.conf"},
    [STEP_TCP] = {.name = "TCP",
                  .hint = "start the broker, correct the port in url, or open the firewall"},
    [STEP_PROXY] = {.name = "proxy", .hint = "correct [broker] proxy, and read the proxy's log"},
    [STEP_TLS] = {.name = "TLS",
                  .hint = "renew the broker's certificate, or correct its TLS listener"},
    [STEP_LOGIN] = {.name = "login",
                    .hint =
                        "correct the user, password and virtual host, or add them on the broker"},
    [STEP_CERTIFICATES] = {.name = "certificates", .hint = ""},
    [STEP_COMMAND_QUEUE] = {.name = "command queue",
                            .hint = "have an administrator run tarry setup --devices"},
    [STEP_KEYS] = {.name = "routing keys", .hint = "read the broker's log"},
    [STEP_COMMANDS] = {.name = "commands", .hint = "have an administrator run tarry setup"},
    [STEP_HISTORY] = {.name = "history", .hint = ""},
    [STEP_TOPOLOGY] = {.name = "topology", .hint = "have an administrator run tarry setup"},
    [STEP_ROUND_TRIP] = {.name = "round trip",
                         .hint =
                             "have an administrator run tarry setup, and read the broker's log"},
};

const char *step_name(enum step step)
{
    return steps[step].name;
}

const char *step_hint(enum step step, const struct error *error)
{
    if (error->hint)
        return error->hint;
    switch (error->kind) {
    case ERROR_SPOOL_FULL:
        return "mend the link so that it drains, raise max_size, or set when_full = drop-oldest";
    case ERROR_NO_NETWORK:
        return "bring up this device's network";
    case ERROR_WRONG_PORT:
        return "amqps is usually port 5671, and amqp 5672";
    case ERROR_LOGIN_PERMISSION:
        return "give the login the permissions that tarry setup --print lists";
    case ERROR_BROKER_BLOCKED:
        return "free memory or disk on the broker";
    default:
        return steps[step].hint;
    }
}
