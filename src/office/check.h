/* `tarry check`: tests each step from the configuration to a delayed round trip, and prints a line
 * for each. It stops at the first that fails, and prints how to fix it. */
#ifndef TARRY_OFFICE_CHECK_H
#define TARRY_OFFICE_CHECK_H

#include "base/error.h"

/* With `config_path` NULL it looks in the usual places. */
bool check_run(const char *config_path, struct error *error);

#endif
