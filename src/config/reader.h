/* Reads one INI file into the configuration. Each line is blank, a comment that starts with ; or #,
 * a [section], or `key = value`, which may also be written `key: value`. Reading stops at the first
 * error, which names the file and the line. */
#ifndef TARRY_CONFIG_READER_H
#define TARRY_CONFIG_READER_H

#include "config/config.h"

bool reader_read(struct config *config, const char *path, struct error *error);

#endif
