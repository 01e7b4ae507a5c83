"""A back end for tarry's commands, on pika. docs/wire-format.md has the format.

AMQP_URL names the broker, like amqps://office:secret@broker.example/plant.
Run it to send one command and print its result: office.py DEVICE TYPE BODY DELAY_MS
"""

from __future__ import annotations

import json
import os
import sys
import time
import uuid
from typing import Any

import pika

RECEIPTS = ("held", "remembered", "too-late", "forgotten")


class Office:
    def __init__(self, device: str) -> None:
        parameters = pika.URLParameters(os.environ["AMQP_URL"])
        self.device = device
        self.user = parameters.credentials.username
        self.channel = pika.BlockingConnection(parameters).channel()
        self.channel.confirm_delivery()
        # Durable, so that results wait while the back end is down.
        self.queue = f"{self.user}.results.{device}"
        self.channel.queue_declare(self.queue, durable=True)
        self.channel.queue_bind(self.queue, "telemetry", f"{device}.result")

    def publish(self, body: str, headers: dict[str, Any], **properties: str) -> None:
        self.channel.basic_publish(
            "commands.delay.in", self.device, body.encode(),
            pika.BasicProperties(headers=headers, delivery_mode=2, user_id=self.user, **properties))

    def send(self, kind: str, body: str, delay_ms: int = 0, command_id: str = "") -> str:
        """The broker does the waiting: one header for each decimal digit of the delay."""
        command_id = command_id or uuid.uuid4().hex
        digits = {f"delay-{level}": int(digit) for level, digit in enumerate(str(delay_ms)[::-1])}
        # With this the device waits too, should a policy of the broker's cut the delay short.
        due = {"tarry-due": time.time_ns() // 1_000_000 + delay_ms}
        self.publish(body, digits | due, type=kind, message_id=command_id)
        return command_id

    def hold(self, kind: str, body: str, due_ms: int, deadline_ms: int) -> str:
        """The device does the waiting, so it needs no link by then. Times are since 1970."""
        command_id = uuid.uuid4().hex
        headers = {"tarry-hold": 1, "tarry-due": due_ms, "tarry-deadline": deadline_ms}
        self.publish(body, headers, type=kind, message_id=command_id)
        return command_id

    def cancel(self, command_id: str) -> None:
        self.publish("", {"tarry-cancel": command_id})

    def follow(self, command_id: str) -> str:
        """Prints the device's answers until that command has ended, and returns how."""
        while True:
            method, _, body = next(self.channel.consume(self.queue))
            answer = json.loads(body)
            print(body.decode(), flush=True)
            self.channel.basic_ack(method.delivery_tag)
            if answer["id"] == command_id and answer["status"] not in RECEIPTS:
                return str(answer["status"])


if __name__ == "__main__":
    office = Office(sys.argv[1])
    sys.exit(office.follow(office.send(sys.argv[2], sys.argv[3], int(sys.argv[4]))) != "done")
