#include "cli/cli.h"

#include "platform/file.h"

#include <unistd.h>

bool cli_print(struct buffer *text, struct error *error)
{
    bool printed = (!text->failed || FAIL_MEMORY(error)) &&
                   (file_write_all(STDOUT_FILENO, buffer_span(text)) ||
                    FAIL_ERRNO(error, ERROR_IO, "cannot write to standard output"));
    buffer_clear(text);
    return printed;
}

bool cli_with_config(const struct options *options,
                     bool (*run)(const struct config *config, const struct options *options,
                                 struct error *error),
                     struct error *error)
{
    struct config config;
    bool done = config_load(&config, options->values[OPTION_CONFIG], CONFIG_FOR_SENDING, error) &&
                run(&config, options, error);
    config_free(&config);
    return done;
}
