#include "platform/executable.h"

#include "platform/environment.h"
#include "platform/file.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* The kernel reads no more of a #! line. */
    FIRST_LINE_BYTES = 256,
    MOST_TRIES = 50,
    PAUSE_BETWEEN_TRIES_MS = 100,
};

struct first_line {
    size_t size;
    char text[FIRST_LINE_BYTES];
};

static bool may_execute(const char *path)
{
    if (file_is_special(path)) {
        errno = EACCES;
        return false;
    }
    return access(path, X_OK) == 0;
}

/* Sets errno if it fails. */
static bool find(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/')) {
        snprintf(path, PATH_MAX, "%s", name);
        return may_execute(path);
    }
    int cause = ENOENT;
    for (struct span rest = span_of(environment_search_path()); rest.size;) {
        struct span folder = span_cut(&rest, ':');
        snprintf(path, PATH_MAX, "%.*s%s%s", SPAN_ARGS(folder), folder.size ? "/" : "", name);
        if (may_execute(path))
            return true;
        if (errno == EACCES)
            cause = EACCES;
    }
    errno = cause;
    return false;
}

/* The line is empty if the file cannot be read. A NUL takes the place of its newline. */
static struct first_line read_first_line(const char *path)
{
    struct first_line line = {0};
    int fd = file_open_regular(path);
    ssize_t got = fd < 0 ? -1 : read(fd, line.text, sizeof line.text - 1);
    file_close(&fd);
    struct span start = {line.text, got > 0 ? (size_t)got : 0};
    line.size = span_cut(&start, '\n').size;
    line.text[line.size] = '\0';
    return line;
}

static bool is_script(const char *path)
{
    struct first_line line = read_first_line(path);
    return strlen(line.text) == line.size;
}

/* The kernel would report these as if the script itself were missing. */
static const char *interpreter_obstacle(const char *path)
{
    struct first_line line = read_first_line(path);
    if (!span_starts_with(span_of(line.text), "#!"))
        return NULL;
    char *interpreter = line.text + 2 + strspn(line.text + 2, " \t");
    interpreter[strcspn(interpreter, " \t")] = '\0';
    if (!*interpreter || may_execute(interpreter))
        return NULL;
    if (strchr(interpreter, '\r'))
        return "its lines end in CR LF, as on Windows; convert it with dos2unix";
    return "the interpreter in its #! line is missing, or may not be run";
}

static const char *find_and_check(const char *name, char path[PATH_MAX])
{
    return find(name, path) ? interpreter_obstacle(path) : strerror(errno);
}

const char *executable_obstacle(const char *name)
{
    char path[PATH_MAX];
    return find_and_check(name, path);
}

/* ETXTBSY means that the program is being replaced at this moment. */
static bool may_pass(int cause)
{
    return cause == ENOMEM || cause == EAGAIN || cause == ENFILE || cause == ETXTBSY;
}

/* The attempt has been counted by now, so it is not given up for a shortage that may pass. */
static void execute_patiently(const char *path, char *const *arguments, char *const *environment)
{
    for (int tries = 1;; tries++) {
        execve(path, arguments, environment);
        if (!may_pass(errno) || tries == MOST_TRIES)
            return;
        poll(NULL, 0, PAUSE_BETWEEN_TRIES_MS);
    }
}

static void execute_with_shell(char *path, char *const *arguments, char *const *environment)
{
    size_t count = 1;
    while (arguments[count])
        count++;
    char **shell_arguments = calloc(count + 2, sizeof *shell_arguments);
    if (!shell_arguments)
        return;
    shell_arguments[0] = "sh";
    shell_arguments[1] = path;
    for (size_t i = 1; i < count; i++)
        shell_arguments[i + 1] = arguments[i];
    execute_patiently("/bin/sh", shell_arguments, environment);
    free(shell_arguments);
}

const char *executable_run(char *const *arguments, char *const *environment)
{
    char path[PATH_MAX];
    const char *obstacle = find_and_check(arguments[0], path);
    if (obstacle)
        return obstacle;
    execute_patiently(path, arguments, environment);
    if (errno == ENOENT)
        return "its dynamic loader is missing, so it was built for another system";
    if (errno != ENOEXEC)
        return strerror(errno);
    if (!is_script(path))
        return "it is neither a script nor a program for this CPU";
    execute_with_shell(path, arguments, environment);
    return strerror(errno);
}
