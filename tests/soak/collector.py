"""Takes all that the devices publish, through every restart of the broker."""

import collections
import contextlib
import json
import time

import pika

from waiting import now_ms


class Collector:
    def __init__(self, backend):
        self.backend = backend
        self.queue = backend.bind("#", **{"x-queue-type": "quorum"})
        self.arrivals_ms = collections.defaultdict(list)  # By the message's id.
        self.answers = collections.defaultdict(list)  # Results and receipts, by the command's id.

    def take(self, key, properties, body):
        if key.endswith(".result"):
            answer = json.loads(body)
            self.answers[answer["id"]].append(answer)
        else:
            self.arrivals_ms[properties.message_id].append(now_ms())

    def run(self, stop):
        while not stop.is_set():
            with contextlib.suppress(pika.exceptions.AMQPError), self.backend.channel() as channel:
                for method, properties, body in channel.consume(self.queue, inactivity_timeout=0.2):
                    if method:
                        self.take(method.routing_key, properties, body)
                        channel.basic_ack(method.delivery_tag)
                    if stop.is_set():
                        break
            time.sleep(0.2)
