/* Reads a delivery's properties and headers. See docs/wire-format.md. */
#ifndef TARRY_UPLINK_DELIVERY_READER_H
#define TARRY_UPLINK_DELIVERY_READER_H

#include "amqp/frames.h"
#include "uplink/delivery.h"

/* Fills in all that the header frame tells. The spans point into the frame. */
struct delivery delivery_read(const struct frame *frame);

#endif
