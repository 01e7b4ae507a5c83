#include "cli/parking.h"

#include <string.h>

/* Inside the shell's single quotes, with a backslash before each of `special`. */
static void add_quoted(struct buffer *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            buffer_add_text(out, "'\\'");
        else if (strchr(special, *text))
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, *text);
    }
}

/* An exchange's arguments cannot change, but a policy can stand in for them. */
void parking_add_policy(struct buffer *out, const struct config *config,
                        const struct destination *destination)
{
    struct name parked = destination_name(destination, ".parked");
    buffer_add_text(
        out, "  To keep messages that no queue is bound for, run:\n  rabbitmqctl set_policy -p '");
    add_quoted(out, config->urls.items[0].vhost, "");
    buffer_add_text(out, "' --apply-to exchanges '");
    add_quoted(out, parked.text, "");
    buffer_add_text(out, "' '^");
    add_quoted(out, destination->exchange, "\\^$.|?*+()[]{}");
    buffer_add_text(out, "$' '{\"alternate-exchange\": \"");
    add_quoted(out, parked.text, "\"\\");
    buffer_add_text(out, "\"}'\n");
}
