"""A back end for tarry's commands, on pika. docs/wire-format.md has the format.

AMQP_URL names the broker, like amqps://office:secret@broker.example/plant. AMQP_CA_FILE names the
certificate of a private CA. AMQP_TIMEOUT is how many seconds an answer may be late, 60 by default.
Run it to send one command and print its result: office.py DEVICE TYPE BODY DELAY_MS
It exits 0 if the command is done, 1 if it is not, and 75 if no result comes in time.
"""

from __future__ import annotations

import json
import os
import ssl
import sys
import time
import uuid
from typing import Any

import pika

RECEIPTS = ("held", "remembered", "too-late", "forgotten")
TIMEOUT_S = float(os.environ.get("AMQP_TIMEOUT", "60"))


def connect() -> tuple[pika.BlockingConnection, str]:
    """Also returns the user's name."""
    parameters = pika.URLParameters(os.environ["AMQP_URL"])
    if parameters.ssl_options:
        # On its own, pika would not verify the broker.
        context = ssl.create_default_context(cafile=os.environ.get("AMQP_CA_FILE"))
        parameters.ssl_options = pika.SSLOptions(context, parameters.host)
    parameters.blocked_connection_timeout = TIMEOUT_S
    return pika.BlockingConnection(parameters), parameters.credentials.username


class Office:
    def __init__(self, device: str) -> None:
        self.device = device
        self.connection, self.user = connect()
        self.channel = self.connection.channel()
        self.channel.confirm_delivery()
        self.queue = f"{self.user}.results.{uuid.uuid4().hex}"

    def watch(self) -> None:
        """Call it before sending a command that you will follow.

        Callers that shared a queue would take each other's results, so each has its own. It ends
        with the connection, and `tarry results` has what comes after that.
        """
        self.channel.queue_declare(self.queue, exclusive=True)
        self.channel.queue_bind(self.queue, "telemetry", f"{self.device}.result")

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

    def cancel(self, command_id: str, remember_ms: int) -> None:
        """The device keeps the cancel for that long, in case its command has yet to come."""
        self.publish("", {"tarry-cancel": command_id, "tarry-remember": remember_ms})

    def follow(self, command_id: str, expected_s: float) -> int:
        """Prints the command's answers until it has ended, and returns an exit code."""
        end_s = time.monotonic() + max(expected_s, 0) + TIMEOUT_S
        for _, properties, body in self.channel.consume(self.queue, auto_ack=True,
                                                        inactivity_timeout=0.2):
            if properties and properties.correlation_id == command_id:
                print(body.decode(), flush=True)
                status = json.loads(body)["status"]
                if status not in RECEIPTS:
                    return 0 if status in ("done", "started") else 1
            if time.monotonic() > end_s:
                break
        print(f"no result yet; ask later with tarry results --id {command_id}", file=sys.stderr)
        return os.EX_TEMPFAIL


if __name__ == "__main__":
    device_id, command_type, text, delay = sys.argv[1:]
    office = Office(device_id)
    office.watch()
    sys.exit(office.follow(office.send(command_type, text, int(delay)), int(delay) / 1000))
