"""Sends commands and cancel notices to the devices, and keeps book of what may become of each."""

import contextlib
import random
import time
from dataclasses import dataclass

import pika

from waiting import HOUR_MS, PATIENCE_S, now_ms

# Each run leaves a line. The body says how long it takes, so that some kills hit a running one.
HANDLER = 'echo "$TARRY_ID $(date +%s%3N)" >>runs; sleep "$(cat)"'
LONGEST_DELAY_MS = 20_000
# A hold is cancelled this long after it was sent at the latest, even if no receipt has come.
LONGEST_WAIT_FOR_RECEIPT_MS = 30_000


@dataclass
class Order:
    id: str
    device_id: str
    type: str
    earliest_ms: int = 0
    cancel: str = ""  # When it was cancelled, if it was.
    must_not_run: bool = False


class Orders:
    def __init__(self, backend, devices, collector):
        self.backend, self.devices, self.answers = backend, devices, collector.answers
        self.channel = None
        self.sent = []
        self.distant_holds = []  # Each with the time by which it is cancelled.
        for device in devices:
            device.configure("commands", concurrency=4)
            device.add_handler("once", HANDLER, once="yes")
            device.add_handler("repeatable", HANDLER, retry_delay="1s")

    def publish(self, order, body="", delay_ms=0, headers=(), **properties):
        """Repeats it until the broker confirms it, so a device may get it twice."""
        digits = {f"delay-{level}": int(digit) for level, digit in enumerate(str(delay_ms)[::-1])}
        properties = pika.BasicProperties(delivery_mode=2, headers={**digits, **dict(headers)},
                                          **properties)
        deadline = time.monotonic() + 5 * PATIENCE_S
        while time.monotonic() < deadline:
            with contextlib.suppress(pika.exceptions.AMQPError):
                if not (self.channel and self.channel.is_open):
                    self.channel = self.backend.open().channel()
                    self.channel.confirm_delivery()
                self.channel.basic_publish("commands.delay.in", order.device_id, body, properties)
                return
            time.sleep(0.2)
        raise RuntimeError("the broker takes no commands")

    def send(self, order, delay_ms=0, is_hold=False):
        order.earliest_ms = now_ms() + delay_ms
        self.publish(order, random.choice(["0", "0.1", "1"]), 0 if is_hold else delay_ms,
                     {"tarry-hold": 1, "tarry-due": order.earliest_ms} if is_hold else {},
                     message_id=order.id, type=order.type)

    def cancel(self, order, when):
        order.cancel = when
        self.publish(order, headers={"tarry-cancel": order.id}, message_id=f"cancel-{order.id}")

    def send_at_once(self, order):
        self.send(order)

    def send_twice(self, order):
        self.send(order)
        self.publish(order, "0", message_id=order.id, type=order.type)

    def send_delayed(self, order):
        self.send(order, random.randrange(LONGEST_DELAY_MS))

    def send_hold(self, order):
        self.send(order, random.randrange(LONGEST_DELAY_MS), is_hold=True)

    def cancel_and_then_send(self, order):
        self.cancel(order, "before it was sent")
        order.must_not_run = True
        self.send(order)

    def cancel_during_the_delay(self, order):
        self.send_delayed(order)
        self.cancel(order, "during its delay")
        # The notice is then ahead of the command in the device's queue.
        order.must_not_run = now_ms() < order.earliest_ms

    def cancel_in_a_race(self, order):
        """Either may win, but the answers have to say which did."""
        self.send(order, random.randrange(300), is_hold=random.random() < 0.5)
        time.sleep(random.uniform(0, 0.3))
        self.cancel(order, "in a race")

    def send_distant_hold(self, order):
        """It is not due before the soak has ended, so any cancel is in time."""
        self.send(order, 1000 * HOUR_MS, is_hold=True)
        order.must_not_run = True
        self.distant_holds.append((order, now_ms() + LONGEST_WAIT_FOR_RECEIPT_MS))

    def cancel_distant_holds(self, at_ms):
        for order, cancel_by_ms in list(self.distant_holds):
            if order.id in self.answers or at_ms >= cancel_by_ms:
                self.cancel(order, "while it was held")
                self.distant_holds.remove((order, cancel_by_ms))

    def run(self, stop):
        ways = [self.send_at_once, self.send_twice, self.send_delayed, self.send_hold,
                self.cancel_and_then_send, self.cancel_during_the_delay, self.cancel_in_a_race,
                self.send_distant_hold]
        while not stop.wait(0.25):
            order = Order(f"order-{len(self.sent)}", random.choice(self.devices).id,
                          random.choice(["once", "once", "repeatable"]))
            self.sent.append(order)
            [way] = random.choices(ways, weights=[3, 1, 3, 3, 1, 1, 1, 1])
            way(order)
            self.cancel_distant_holds(now_ms())
        self.cancel_distant_holds(now_ms() + LONGEST_WAIT_FOR_RECEIPT_MS)
