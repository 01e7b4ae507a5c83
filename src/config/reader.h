/* Reads the text of one INI file into the configuration. Each line is blank, a comment that starts
 * with ; or #, a [section], or `key = value`, which may also be written `key: value`. Reading stops
 * at the first error, which names the file and the line. */
#ifndef TARRY_CONFIG_READER_H
#define TARRY_CONFIG_READER_H

#include "config/config.h"

enum {
    READER_MAX_FILE_BYTES = 256 * 1024,
};

bool reader_read(struct config *config, const char *path, struct span text, struct error *error);

/* What is done with a pushed line that changes a key which the device's own file guards. */
enum pushed_rule {
    PUSHED_IS_NEW,      /* it is an error */
    PUSHED_IS_IN_FORCE, /* it is skipped, since that file has changed after the push */
    PUSHED_IS_UNSENT,   /* it is taken, since only the device knows that file */
};

/* Lays pushed settings over the configuration, key by key. Errors call them `name`. */
bool reader_read_pushed(struct config *config, const char *name, struct span text,
                        enum pushed_rule rule, struct error *error);

/* Takes only state_dir, wherever it stands, and passes over every error. */
void reader_find_state_dir(struct config *config, const char *path, struct span text);

#endif
