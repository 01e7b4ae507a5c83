#include "amqp/table.h"

amqp_table_entry_t table_text(struct span name, struct span text)
{
    return (amqp_table_entry_t){
        .key = amqp_from_span(name),
        .value = {.kind = AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_from_span(text)},
    };
}

amqp_table_entry_t table_number(struct span name, int64_t number)
{
    amqp_field_value_t value = {.kind = AMQP_FIELD_KIND_I64, .value.i64 = number};
    if (number == (int32_t)number)
        value = (amqp_field_value_t){.kind = AMQP_FIELD_KIND_I32, .value.i32 = (int32_t)number};
    return (amqp_table_entry_t){.key = amqp_from_span(name), .value = value};
}

amqp_table_entry_t table_flag(const char *name)
{
    return (amqp_table_entry_t){
        .key = amqp_cstring_bytes(name),
        .value = {.kind = AMQP_FIELD_KIND_BOOLEAN, .value.boolean = 1},
    };
}

const amqp_field_value_t *table_find_header(const amqp_basic_properties_t *properties,
                                            const char *name)
{
    if (!properties || !(properties->_flags & AMQP_BASIC_HEADERS_FLAG))
        return NULL;
    for (int i = 0; i < properties->headers.num_entries; i++)
        if (span_is(span_from_amqp(properties->headers.entries[i].key), name))
            return &properties->headers.entries[i].value;
    return NULL;
}

bool table_to_integer(const amqp_field_value_t *value, int64_t *number)
{
    switch (value->kind) {
    case AMQP_FIELD_KIND_BOOLEAN:
        *number = value->value.boolean != 0;
        return true;
    case AMQP_FIELD_KIND_I8:
        *number = (int64_t)value->value.i8;
        return true;
    case AMQP_FIELD_KIND_U8:
        *number = value->value.u8;
        return true;
    case AMQP_FIELD_KIND_I16:
        *number = value->value.i16;
        return true;
    case AMQP_FIELD_KIND_U16:
        *number = value->value.u16;
        return true;
    case AMQP_FIELD_KIND_I32:
        *number = value->value.i32;
        return true;
    case AMQP_FIELD_KIND_U32:
        *number = value->value.u32;
        return true;
    case AMQP_FIELD_KIND_I64:
    case AMQP_FIELD_KIND_U64:
        *number = value->value.i64;
        return true;
    case AMQP_FIELD_KIND_UTF8:
    case AMQP_FIELD_KIND_BYTES:
        return span_to_number(span_from_amqp(value->value.bytes), number);
    default:
        return false;
    }
}

int64_t table_to_number(const amqp_field_value_t *value)
{
    int64_t number;
    if (!value || !table_to_integer(value, &number))
        return -1;
    return number < 0 ? -1 : number;
}
