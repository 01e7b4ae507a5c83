#include "support/slow_wire.h"

#include "support/fake_machine.h"

#include <string.h>

enum {
    PACKET_BYTES = 1400,
};

struct packet {
    size_t size;
    int64_t arrival_ms;
};

void slow_wire_clear(struct slow_wire *wire)
{
    buffer_free(&wire->bytes);
    buffer_free(&wire->packets);
    wire->free_us = 0;
}

void slow_wire_put(struct slow_wire *wire, struct link_speed speed, struct span bytes)
{
    if (wire->free_us < machine.uptime_ms * 1000)
        wire->free_us = machine.uptime_ms * 1000;
    while (bytes.size) {
        struct span part = span_at_most(bytes, PACKET_BYTES);
        wire->free_us += (int64_t)part.size * 1000000 / speed.bytes_per_s;
        const struct packet packet = {.size = part.size,
                                      .arrival_ms = wire->free_us / 1000 + speed.round_trip_ms / 2};
        buffer_add(&wire->bytes, part);
        buffer_add(&wire->packets, (struct span){(const char *)&packet, sizeof packet});
        bytes = span_after(bytes, part.size);
    }
}

static struct packet first_packet(const struct slow_wire *wire)
{
    struct packet packet = {.arrival_ms = INT64_MAX};
    if (wire->packets.size)
        memcpy(&packet, wire->packets.data, sizeof packet);
    return packet;
}

void slow_wire_take(struct slow_wire *wire, struct buffer *out)
{
    while (slow_wire_due_ms(wire) <= machine.uptime_ms) {
        size_t size = first_packet(wire).size;
        buffer_add(out, span_at_most(buffer_span(&wire->bytes), size));
        buffer_drop_front(&wire->bytes, size);
        buffer_drop_front(&wire->packets, sizeof(struct packet));
    }
}

int64_t slow_wire_due_ms(const struct slow_wire *wire)
{
    return first_packet(wire).arrival_ms;
}
