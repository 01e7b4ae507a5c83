#include "amqp/table.h"

amqp_table_entry_t table_text(struct span name, struct span text)
{
    return (amqp_table_entry_t){
        .key = amqp_from_span(name),
        .value = {.kind = AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_from_span(text)},
    };
}

amqp_table_entry_t table_number(const char *name, int64_t number)
{
    amqp_field_value_t value = {.kind = AMQP_FIELD_KIND_I64, .value.i64 = number};
    if (number == (int32_t)number)
        value = (amqp_field_value_t){.kind = AMQP_FIELD_KIND_I32, .value.i32 = (int32_t)number};
    return (amqp_table_entry_t){.key = amqp_cstring_bytes(name), .value = value};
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

static int64_t to_signed(const amqp_field_value_t *value)
{
    int64_t number;
    switch (value->kind) {
    case AMQP_FIELD_KIND_BOOLEAN:
        return value->value.boolean != 0;
    case AMQP_FIELD_KIND_I8:
        return value->value.i8;
    case AMQP_FIELD_KIND_U8:
        return value->value.u8;
    case AMQP_FIELD_KIND_I16:
        return value->value.i16;
    case AMQP_FIELD_KIND_U16:
        return value->value.u16;
    case AMQP_FIELD_KIND_I32:
        return value->value.i32;
    case AMQP_FIELD_KIND_U32:
        return value->value.u32;
    case AMQP_FIELD_KIND_I64:
    case AMQP_FIELD_KIND_U64:
        return value->value.i64;
    case AMQP_FIELD_KIND_UTF8:
    case AMQP_FIELD_KIND_BYTES:
        return span_to_number(span_from_amqp(value->value.bytes), &number) ? number : -1;
    default:
        return -1;
    }
}

int64_t table_to_number(const amqp_field_value_t *value)
{
    int64_t number = value ? to_signed(value) : -1;
    return number < 0 ? -1 : number;
}
