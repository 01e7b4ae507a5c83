/* Usage: unit-tests [FILE]
 * Runs the tests of one file, such as test_power, or of all. */
#include "support/testing.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern const struct suite __start_suites[]; /* NOLINT: the linker makes both names. */
extern const struct suite __stop_suites[];  /* NOLINT */

unsigned rounds(unsigned usual)
{
    const char *setting = getenv("TARRY_EFFORT");
    uint64_t percent = setting ? strtoull(setting, NULL, 10) : 100;
    return (unsigned)((usual * percent + 99) / 100);
}

/* In a process of its own, so that none finds another's simulated disk. */
static int run_apart(const struct suite *suite)
{
    pid_t child = fork();
    if (child == 0)
        exit(suite->run() != 0);
    int status = 1;
    waitpid(child, &status, 0);
    return status != 0;
}

int main(int count, char **arguments)
{
    int failures = -1;
    for (const struct suite *suite = __start_suites; suite < __stop_suites; suite++)
        if (count < 2 || strcmp(arguments[1], suite->name) == 0)
            failures = (failures < 0 ? 0 : failures) + run_apart(suite);
    return failures != 0;
}
