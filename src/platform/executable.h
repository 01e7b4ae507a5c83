/* Finds a program and executes it, as a shell would. A name without a slash is looked for in PATH,
 * and a script without a #! line is given to /bin/sh. */
#ifndef TARRY_PLATFORM_EXECUTABLE_H
#define TARRY_PLATFORM_EXECUTABLE_H

/* Returns why the program could not be executed, as far as that shows beforehand, or NULL. */
const char *executable_obstacle(const char *name);
/* Makes this process the program that `arguments[0]` names. If it cannot, it returns why. */
const char *executable_run(char *const *arguments, char *const *environment);

#endif
