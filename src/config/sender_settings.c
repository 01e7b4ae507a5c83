#include "config/sender_settings.h"

#include "base/fields.h"

/* These numbers are stored. */
enum tag {
    TAG_PATH = 1,
    TAG_OVERRIDES_FILE = 2,
    TAG_SOCKET = 3,
    TAG_GROUP = 4,
    TAG_CLOCK_MODE = 5,
    TAG_CLOCK_PATH = 6,
    TAG_MAX_SIZE = 7,
    TAG_MAX_MESSAGE = 8,
    TAG_INBOX_SIZE = 9,
    TAG_MONTHLY_BYTES = 10,
    TAG_EXCHANGE = 11,
    TAG_PREFIX = 12,
    TAG_SCHEME = 13,
    TAG_MAX_DELAY = 14,
};

void sender_settings_encode(struct buffer *out, const struct config *config, bool overrides_file)
{
    const struct destination *telemetry = &config->destinations[TARGET_TELEMETRY];
    fields_add_text(out, TAG_PATH, span_of(config->full_path));
    fields_add_number(out, TAG_OVERRIDES_FILE, overrides_file);
    fields_add_text(out, TAG_SOCKET, span_of(config->socket));
    fields_add_text(out, TAG_GROUP, span_of(config->group));
    fields_add_number(out, TAG_CLOCK_MODE, config->clock.mode);
    fields_add_text(out, TAG_CLOCK_PATH, span_of(config->clock.path));
    fields_add_number(out, TAG_MAX_SIZE, (uint64_t)config->spool.max_size_bytes);
    fields_add_number(out, TAG_MAX_MESSAGE, (uint64_t)config->spool.max_message_bytes);
    fields_add_number(out, TAG_INBOX_SIZE, (uint64_t)config->commands.inbox_bytes);
    fields_add_number(out, TAG_MONTHLY_BYTES, (uint64_t)config->upload.monthly_bytes);
    fields_add_text(out, TAG_EXCHANGE, span_of(telemetry->exchange));
    fields_add_text(out, TAG_PREFIX, span_of(telemetry->prefix));
    fields_add_number(out, TAG_SCHEME, telemetry->scheme);
    fields_add_number(out, TAG_MAX_DELAY, (uint64_t)telemetry->max_delay_ms);
    fields_add_end(out);
}

static const char *text_of(struct config *config, const struct fields *fields, enum tag tag)
{
    return config_printf(config, "%.*s", SPAN_ARGS(fields->values[tag]));
}

static int64_t number_of(struct fields *fields, enum tag tag)
{
    return (int64_t)fields_number(fields, tag, 6);
}

bool sender_settings_apply(struct config *config, struct span record, bool is_broken)
{
    struct fields fields;
    fields_read(&fields, record);
    if (fields.is_broken || !span_is(fields.values[TAG_PATH], config->full_path))
        return false;
    if (!is_broken && !number_of(&fields, TAG_OVERRIDES_FILE))
        return false;

    config->socket = text_of(config, &fields, TAG_SOCKET);
    config->group = fields.values[TAG_GROUP].size ? text_of(config, &fields, TAG_GROUP) : NULL;
    config->clock.mode = (enum clock_mode)number_of(&fields, TAG_CLOCK_MODE);
    config->clock.path = text_of(config, &fields, TAG_CLOCK_PATH);
    config->spool.max_size_bytes = number_of(&fields, TAG_MAX_SIZE);
    config->spool.max_message_bytes = number_of(&fields, TAG_MAX_MESSAGE);
    config->commands.max_message_bytes = config->spool.max_message_bytes;
    config->commands.inbox_bytes = number_of(&fields, TAG_INBOX_SIZE);
    config->upload.monthly_bytes = number_of(&fields, TAG_MONTHLY_BYTES);

    struct destination *telemetry = &config->destinations[TARGET_TELEMETRY];
    telemetry->exchange = text_of(config, &fields, TAG_EXCHANGE);
    telemetry->prefix = text_of(config, &fields, TAG_PREFIX);
    telemetry->scheme = (enum scheme)number_of(&fields, TAG_SCHEME);
    telemetry->max_delay_ms = number_of(&fields, TAG_MAX_DELAY);
    return true;
}
