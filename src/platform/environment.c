#include "platform/environment.h"

#include "base/buffer.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* How the variables that are passed on begin. */
static const char *const harmless_prefixes[] = {
    "TZ=",
    "LANG=",
    "LC_ALL=",
    "LC_COLLATE=",
    "LC_CTYPE=",
    "LC_MESSAGES=",
    "LC_MONETARY=",
    "LC_NUMERIC=",
    "LC_TIME=",
    "TMPDIR=",
    /* `tarry send` finds the agent by these. */
    "TARRY_CONFIG=",
    "TARRY_SOCKET=",
    "XDG_CONFIG_HOME=",
    "XDG_RUNTIME_DIR=",
    "XDG_STATE_HOME=",
};

static bool set_absolute_path(const char *name, const char *path)
{
    struct buffer absolute = {0};
    char folder[PATH_MAX];
    if (path[0] != '/' && getcwd(folder, sizeof folder))
        buffer_printf(&absolute, "%s/%s", folder, path);
    else
        buffer_printf(&absolute, "%s", path);
    bool is_set = !absolute.failed && setenv(name, absolute.data, 1) == 0;
    buffer_free(&absolute);
    return is_set;
}

bool environment_name_agent(const char *config_path, const char *socket_path)
{
    return set_absolute_path("TARRY_CONFIG", config_path) &&
           set_absolute_path("TARRY_SOCKET", socket_path);
}

const char *environment_search_path(void)
{
    const char *path = getenv("PATH");
    return path ? path : "/usr/local/bin:/usr/bin:/bin";
}

static bool is_harmless(const char *variable)
{
    for (size_t i = 0; i < COUNT_OF(harmless_prefixes); i++)
        if (span_starts_with(span_of(variable), harmless_prefixes[i]))
            return true;
    return false;
}

/* An init script that changes the user often leaves root's HOME in place. */
static const char *home_of(const struct passwd *user)
{
    const char *home = getenv("HOME");
    struct stat facts;
    bool is_own = home && stat(home, &facts) == 0 && facts.st_uid == geteuid();
    if (user && !is_own)
        return user->pw_dir;
    return home ? home : "/";
}

static void add_variable(struct buffer *variables, const char *name, const char *value)
{
    buffer_printf(variables, "%s=%s%c", name, value, '\0');
}

static void add_user(struct buffer *variables)
{
    const struct passwd *user = getpwuid(geteuid());
    /* In a container, the user may have only a number. */
    char number[12];
    snprintf(number, sizeof number, "%u", (unsigned)geteuid());
    add_variable(variables, "USER", user ? user->pw_name : number);
    add_variable(variables, "LOGNAME", user ? user->pw_name : number);
    add_variable(variables, "HOME", home_of(user));
    /* As with cron, this is not the user's own shell, which for a service is often nologin. */
    add_variable(variables, "SHELL", "/bin/sh");
}

/* Returns a list of the variables that ends with NULL, or NULL. */
static char **list_variables(struct span variables)
{
    size_t count = 0;
    for (size_t i = 0; i < variables.size; i++)
        count += variables.data[i] == '\0';
    char **list = calloc(count + 1, sizeof *list);
    for (size_t i = 0; list && i < count; i++)
        list[i] = (char *)span_cut(&variables, '\0').data;
    return list;
}

char **environment_for_child(struct span additions)
{
    struct buffer variables = {0};
    add_variable(&variables, "PATH", environment_search_path());
    add_user(&variables);
    for (char **variable = environ; *variable; variable++)
        if (is_harmless(*variable))
            buffer_printf(&variables, "%s%c", *variable, '\0');
    buffer_add(&variables, additions);
    return variables.failed ? NULL : list_variables(buffer_span(&variables));
}
