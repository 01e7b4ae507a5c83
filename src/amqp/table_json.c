#include "amqp/table_json.h"

#include "amqp/table.h"
#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>

static void add_scalar(struct buffer *out, const amqp_field_value_t *field)
{
    int64_t number = 0;
    switch (field->kind) {
    case AMQP_FIELD_KIND_BOOLEAN:
        json_flag(out, "", field->value.boolean);
        break;
    case AMQP_FIELD_KIND_UTF8:
    case AMQP_FIELD_KIND_BYTES:
        text_add_json(out, span_from_amqp(field->value.bytes));
        break;
    case AMQP_FIELD_KIND_U64:
    case AMQP_FIELD_KIND_TIMESTAMP:
        json_count(out, "", field->value.u64);
        break;
    case AMQP_FIELD_KIND_DECIMAL:
        buffer_printf(out, "%" PRId32 "e-%d", (int32_t)field->value.decimal.value,
                      field->value.decimal.decimals);
        break;
    default: {
        bool is_integer = table_to_integer(field, &number);
        json_number(out, "", number, is_integer);
    }
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): rabbitmq-c has limited the depth when it decoded the table. */
static void add_field(struct buffer *out, const amqp_field_value_t *field)
{
    if (field->kind == AMQP_FIELD_KIND_TABLE) {
        buffer_add_byte(out, '{');
        for (int i = 0; i < field->value.table.num_entries; i++) {
            const amqp_table_entry_t *entry = &field->value.table.entries[i];
            buffer_add_text(out, i ? "," : "");
            text_add_json(out, span_from_amqp(entry->key));
            buffer_add_byte(out, ':');
            add_field(out, &entry->value);
        }
        buffer_add_byte(out, '}');
    } else if (field->kind == AMQP_FIELD_KIND_ARRAY) {
        buffer_add_byte(out, '[');
        for (int i = 0; i < field->value.array.num_entries; i++) {
            buffer_add_text(out, i ? "," : "");
            add_field(out, &field->value.array.entries[i]);
        }
        buffer_add_byte(out, ']');
    } else {
        add_scalar(out, field);
    }
}

void table_json_add(struct buffer *out, const amqp_table_t *table)
{
    amqp_field_value_t field = {.kind = AMQP_FIELD_KIND_TABLE, .value.table = {0}};
    if (table)
        field.value.table = *table;
    add_field(out, &field);
}
