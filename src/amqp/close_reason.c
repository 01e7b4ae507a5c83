#include "amqp/close_reason.h"

static void explain(enum error_kind kind, struct span reason, const char *advice,
                    struct error *error)
{
    /* For a missing plugin RabbitMQ 3 closes the connection, and RabbitMQ 4 the channel. */
    if (span_find(reason, span_of("exchange type 'x-delayed-message'")))
        advice =
            "; scheme = plugin needs the plugin rabbitmq_delayed_message_exchange on the broker";
    error_set(error, kind, "the broker says: %.*s%s", SPAN_ARGS(reason), advice);
}

/* The same codes are used for a wrong password and for a reserved name. */
static enum error_kind kind_of_denial(struct span reason)
{
    return span_find(reason, span_of("access to")) ? ERROR_LOGIN_PERMISSION : ERROR_FORBIDDEN;
}

void close_reason_of_connection(const amqp_connection_close_t *close, bool is_logging_in,
                                struct error *error)
{
    struct span reason = span_from_amqp(close->reply_text);
    enum error_kind kind = ERROR_UNAVAILABLE;
    bool is_temporary = close->reply_code == AMQP_INTERNAL_ERROR ||
                        close->reply_code == AMQP_CONNECTION_FORCED ||
                        span_find(reason, span_of("connection limit"));
    if (is_logging_in && !is_temporary)
        kind = kind_of_denial(reason);
    explain(kind, reason, "", error);
}

void close_reason_of_channel(const amqp_channel_close_t *close, const char *advice,
                             struct error *error)
{
    struct span reason = span_from_amqp(close->reply_text);
    enum error_kind kind = ERROR_UNAVAILABLE;
    if (close->reply_code == AMQP_ACCESS_REFUSED)
        kind = kind_of_denial(reason);
    else if (close->reply_code == AMQP_NOT_FOUND)
        kind = ERROR_BROKER_LACKS;
    explain(kind, reason, advice, error);
    if (span_find(reason, span_of("user_id property")))
        error->hint =
            "to publish with another user's user_id, the login needs the tag impersonator";
    if (TARRY_WITH_SMALL_LADDERS && span_find(reason, span_of("queue limit in")))
        error->hint = "make the ladders smaller, as with resolution = 1s and max_delay = 1d "
                      "in [publish] and [commands], and then run tarry setup --prune";
}

bool close_reason_is_channel_limit(const amqp_connection_close_t *close)
{
    return span_find(span_from_amqp(close->reply_text), span_of("number of channels")) != NULL;
}

bool close_reason_is_forbidden_key(const amqp_channel_close_t *close)
{
    return close->reply_code == AMQP_ACCESS_REFUSED &&
           span_find(span_from_amqp(close->reply_text), span_of("access to topic"));
}
