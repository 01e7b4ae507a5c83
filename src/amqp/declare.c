#include "amqp/declare.h"

#include "amqp/table.h"

static amqp_table_t arguments_of(const struct declaration *declaration,
                                 amqp_table_entry_t entries[DECLARATION_MAX_ARGUMENTS])
{
    int count = 0;
    for (; count < DECLARATION_MAX_ARGUMENTS && declaration->arguments[count].name; count++) {
        const struct argument *argument = &declaration->arguments[count];
        if (argument->is_void)
            entries[count] = (amqp_table_entry_t){.key = amqp_cstring_bytes(argument->name),
                                                  .value = {.kind = AMQP_FIELD_KIND_VOID}};
        else if (argument->text)
            entries[count] = table_text(span_of(argument->name), span_of(argument->text));
        else
            entries[count] = table_number(span_of(argument->name), argument->number);
    }
    return (amqp_table_t){.num_entries = count, .entries = entries};
}

void declare_send(struct connection *connection, uint16_t channel,
                  const struct declaration *declaration, bool is_passive)
{
    amqp_table_entry_t entries[DECLARATION_MAX_ARGUMENTS];
    amqp_table_t arguments = is_passive ? (amqp_table_t){0} : arguments_of(declaration, entries);
    amqp_bytes_t name = amqp_cstring_bytes(declaration->name);
    amqp_bytes_t source = amqp_from_span(span_of(declaration->source));
    amqp_bytes_t key = amqp_from_span(span_of(declaration->key));
    bool is_exclusive = declaration->mode == DECLARE_EXCLUSIVE;

    switch (declaration->kind) {
    case DECLARE_EXCHANGE: {
        amqp_exchange_declare_t method = {
            .exchange = name,
            .type = amqp_cstring_bytes(destination_type_name(declaration->type)),
            .passive = is_passive,
            .durable = true,
            .nowait = true,
            .arguments = arguments,
        };
        connection_send(connection, channel, AMQP_EXCHANGE_DECLARE_METHOD, &method);
        break;
    }
    case DECLARE_QUEUE: {
        amqp_queue_declare_t method = {
            .queue = name,
            .passive = is_passive,
            .durable = !is_exclusive,
            .exclusive = is_exclusive,
            .nowait = !declaration->is_answered,
            .arguments = arguments,
        };
        connection_send(connection, channel, AMQP_QUEUE_DECLARE_METHOD, &method);
        break;
    }
    case BIND_EXCHANGE: {
        amqp_exchange_bind_t method = {
            .destination = name,
            .source = source,
            .routing_key = key,
            .nowait = true,
            .arguments = arguments,
        };
        connection_send(connection, channel, AMQP_EXCHANGE_BIND_METHOD, &method);
        break;
    }
    case BIND_QUEUE: {
        amqp_queue_bind_t method = {
            .queue = name,
            .exchange = source,
            .routing_key = key,
            .nowait = true,
            .arguments = arguments,
        };
        connection_send(connection, channel, AMQP_QUEUE_BIND_METHOD, &method);
        break;
    }
    case UNBIND_QUEUE: {
        amqp_queue_unbind_t method = {
            .queue = name, .exchange = source, .routing_key = key, .arguments = arguments};
        connection_send(connection, channel, AMQP_QUEUE_UNBIND_METHOD, &method);
        break;
    }
    }
}
