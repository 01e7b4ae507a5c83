/* Finds the file that a path with wildcards means. As in a shell, `*` stands for any run of bytes
 * in a name, `?` for one byte, and `[0-9a]` or `[!0-9a]` for one byte in or not in that set. No
 * wildcard matches a name that starts with a dot. */
#ifndef TARRY_PLATFORM_WILDCARD_H
#define TARRY_PLATFORM_WILDCARD_H

#include "base/buffer.h"

bool wildcard_matches(struct span pattern, const char *name);
/* Puts the path into the empty buffer, with a NUL after it. A name that exists as it is typed is
 * taken as it is. If there are wildcards, it fails unless exactly one file matches. It can block
 * for as long as the file system does. */
bool wildcard_resolve(const char *pattern, struct buffer *path, struct error *error);

#endif
