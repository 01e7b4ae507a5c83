#include "office/hints.h"

#include "base/span.h"

#include <string.h>

static const struct {
    const char *name;
    const char *hint;
} steps[] = {
    {"configuration", "correct it, and let the agent's user read its files; see tarry.conf(5)"},
    {"spool", "free or repair the disk, or set state_dir to a folder that this user may write"},
    {"agent", ""},
    {"clock", "start NTP, or set the date"},
    {"DNS", "correct the host in url, or bring up the network and /etc/resolv.conf"},
    {"TCP", "start the broker, correct the port in url, or open the firewall"},
    {"proxy", "correct [broker] proxy, and read the proxy's log"},
    {"TLS", "renew the broker's certificate, or correct its TLS listener"},
    {"login", "correct the user, password and virtual host, or add them on the broker"},
    {"topology", "have an administrator run tarry setup"},
    {"round trip", "have an administrator run tarry setup, and read the broker's log"},
};

/* By words of the failure, where they say more than the step does. */
static const struct {
    const char *words;
    const char *hint;
} causes[] = {
    {"spool is full",
     "mend the link so that it drains, raise max_size, or set when_full = drop-oldest"},
    {"unreachable", "bring up this device's network"},
    {"is this a port", "amqps is usually port 5671, and amqp 5672"},
    {"access to", "give the login the permissions that tarry setup --print lists"},
    {"no messages for now", "free memory or disk on the broker"},
};

const char *step_name(enum step step)
{
    return steps[step].name;
}

const char *step_hint(enum step step, const struct error *error)
{
    if (error->hint)
        return error->hint;
    for (size_t i = 0; step != STEP_CONFIGURATION && i < COUNT_OF(causes); i++)
        if (strstr(error->text, causes[i].words))
            return causes[i].hint;
    return steps[step].hint;
}
