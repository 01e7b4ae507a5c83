#include "office/policies.h"

#include "base/text.h"
#include "fleet/pattern.h"
#include "fleet/shield.h"

/* Adds one word for the shell, with a space before it. */
static void add_word(struct buffer *out, struct span text)
{
    buffer_add_text(out, " '");
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'')
            buffer_add_text(out, "'\\'");
        buffer_add_byte(out, text.data[i]);
    }
    buffer_add_byte(out, '\'');
}

static void add_command(struct buffer *out, const struct config *config, const char *flags,
                        const char *name, struct span pattern, struct span definition)
{
    buffer_add_text(out, "  rabbitmqctl set_policy -p");
    add_word(out, span_of(config->broker.urls.items[0].vhost));
    buffer_printf(out, " %s", flags);
    add_word(out, span_of(name));
    add_word(out, pattern);
    add_word(out, definition);
    buffer_add_byte(out, '\n');
}

/* An exchange's arguments cannot change, but a policy can stand in for them. */
void policies_add_parking(struct buffer *out, const struct config *config,
                          const struct destination *destination)
{
    struct name parked = destination_name(destination, ".parked");
    struct buffer pattern = {0};
    struct buffer definition = {0};
    pattern_add_choice(&pattern, span_of(destination->exchange), "$");
    buffer_add_text(&definition, "{\"alternate-exchange\": ");
    text_add_json(&definition, span_of(parked.text));
    buffer_add_byte(&definition, '}');

    buffer_add_text(out, "  To keep messages that no queue is bound for, run:\n");
    add_command(out, config, "--apply-to exchanges", parked.text, buffer_span(&pattern),
                buffer_span(&definition));
    if (pattern.failed || definition.failed)
        buffer_fail(out);
    buffer_free(&pattern);
    buffer_free(&definition);
}

void policies_add_shield(struct buffer *out, const struct config *config, struct span pattern)
{
    add_command(out, config, "--apply-to queues --priority " SHIELD_PRIORITY,
                shield_name(pattern).text, pattern, span_of(SHIELD_DEFINITION));
}
