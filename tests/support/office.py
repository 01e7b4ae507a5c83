"""A back end that commands devices, and reads their results."""

import contextlib
import json
import secrets

import pika

from waiting import now_ms, wait_until

RECEIPTS = {"held", "remembered", "too-late", "forgotten"}


class Office:
    def __init__(self, backend, key, results_key=None):
        self.backend = backend
        self.key = key
        self.subscription = backend.subscribe(results_key or f"{key}.result")

    def send(self, body=b"", delay_ms=0, id=None, **properties):
        id = secrets.token_hex(4) if id is None else id
        digits = {f"delay-{level}": int(digit) for level, digit in enumerate(str(delay_ms)[::-1])}
        properties["headers"] = {**digits, **properties.get("headers", {})}
        self.backend.publish("commands.delay.in", self.key, body, message_id=id, **properties)
        return id

    def hold(self, after_ms, body=b"", headers=(), **properties):
        headers = {"tarry-hold": 1, "tarry-due": now_ms() + after_ms, **dict(headers)}
        return self.send(body, headers=headers, **properties)

    def cancel(self, id, **properties):
        self.send(headers={"tarry-cancel": id}, **properties)

    @contextlib.contextmanager
    def flood(self):
        """Yields a function that sends with no wait for a confirm. A busy quorum queue drops what
        it has not confirmed when the channel closes, so wait for the messages inside the block."""
        with self.backend.open() as connection:
            channel = connection.channel()

            def send(id=None, body=b"", **properties):
                channel.basic_publish("commands", self.key, body,
                                      pika.BasicProperties(message_id=id, **properties))
            yield send

    def answers(self):
        """Without those that were sent again."""
        arrivals = {arrival.id: arrival for arrival in list(self.subscription.arrivals)}
        return [json.loads(arrival.body.decode()) for arrival in arrivals.values()]

    def statuses(self, id):
        return [answer["status"] for answer in self.answers() if answer["id"] == id]

    def wait_for(self, id, status):
        wait_until(lambda: status in self.statuses(id), f"{id} to be {status}")

    def result(self, id):
        [result] = wait_until(lambda: [
            answer for answer in self.answers()
            if answer["id"] == id and answer["status"] not in RECEIPTS
        ], f"the result of {id}")
        return result


def hold_many(backend, device, count, after_ms):
    """In one burst, with no wait for confirms. Returns once all are held."""
    status = device.status()
    held = status["commands"]["held"]
    with backend.open() as connection:
        channel = connection.channel()
        for number in range(held, held + count):
            channel.basic_publish("commands", status["id"], bytes(200), pika.BasicProperties(
                message_id=f"{number:036}",
                headers={"tarry-hold": 1, "tarry-due": now_ms() + after_ms}))
        # A busy quorum queue drops what it has not confirmed when the channel closes.
        device.wait_for_commands(held=held + count)
