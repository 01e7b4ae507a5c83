/* Reads one INI file into the configuration. Errors name the file and the line. */
#ifndef TARRY_CONFIG_READER_H
#define TARRY_CONFIG_READER_H

#include "config/config.h"

bool reader_read(struct config *config, const char *path, struct error *error);

#endif
