/* The command line. Flags may come before or after the command, and "--" ends them. */
#ifndef TARRY_CLI_OPTIONS_H
#define TARRY_CLI_OPTIONS_H

#include "message/message.h"

enum option {
    OPTION_CONFIG,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_DELAY,
    OPTION_AT,
    OPTION_KEY,
    OPTION_ID,
    OPTION_TYPE,
    OPTION_HEADER,
    OPTION_CONTENT_TYPE,
    OPTION_CONTENT_ENCODING,
    OPTION_BATCH,
    OPTION_PRIORITY,
    OPTION_EXPIRE,
    OPTION_COMMAND,
    OPTION_HOLD,
    OPTION_LINES,
    OPTION_COUNT,
    OPTION_TIMEOUT,
    OPTION_JSON,
    OPTION_REMOTE,
    OPTION_REMEMBER,
    OPTION_DEVICES,
    OPTION_PRINT,
    OPTION_PRUNE,
    OPTION_PROMETHEUS,
    OPTION_SETTINGS,
    OPTION_CA,
    OPTION_CERT,
    OPTION_PASSWORD_FILE,
    OPTION_SPARE,
    OPTION_RESET,
    OPTION_WAIT,
    OPTION_SINCE,
    OPTION_SILENT,
    OPTION_OPERATOR,
    OPTION_END,
};

#define OPTION_BIT(option) (UINT64_C(1) << (option))

struct options {
    const char *command;
    const char *operand;
    const char *values[OPTION_END]; /* NULL if not given, and "" for a flag that takes no value */
    struct buffer headers;          /* as a message holds them */
};

/* Call buffer_free() on `headers` whatever the result. */
bool options_parse(struct options *options, char *const *arguments, struct error *error);
/* Refuses the options that are not among `allowed`, which is made of OPTION_BITs. */
bool options_restrict(const struct options *options, uint64_t allowed, bool takes_operand,
                      struct error *error);

#endif
