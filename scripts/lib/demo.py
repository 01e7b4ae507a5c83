"""The story that scripts/demo tells. Arguments: RabbitMQ's sbin, then how to run tarry."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from broker import ADMIN, Broker

PATIENCE_S = 90
COMMAND_DELAY_MS = 2000
READINGS = [("3s", "boiler.temperature", "71.5"), ("1.5s", "boiler.pressure", "1.8")]

CONFIGURATION = """\
[agent]
id = boiler
state_dir = state
socket = tarry.sock
clock = trusted

[broker]
url = amqps://{user}@localhost:{port}
password_file = password
ca_file = {ca_file}

[command open-valve]
exec = ./valve

[schedule health]
every = 1h
status = yes
"""

HANDLER = """\
#!/bin/sh
cd "$(dirname "$0")" && echo "$(date +%s%3N) $(cat)" >valve.new && mv valve.new valve.log
echo "the valve is open"
"""


def say(text: str) -> None:
    print(f"\n== {text}", flush=True)


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"demo: gave up waiting until {what}")
        time.sleep(0.05)


class Device:
    def __init__(self, folder: Path, tarry: list[str], cleanup: contextlib.ExitStack) -> None:
        self.folder = folder
        self.tarry = [*tarry, "-c", str(folder / "tarry.conf")]
        self.cleanup = cleanup

    def configure(self, broker: Broker) -> None:
        text = CONFIGURATION.format(user=ADMIN, port=broker.tls_port, ca_file=broker.ca.cert_file)
        (self.folder / "tarry.conf").write_text(text)
        (self.folder / "password").write_text(broker.password)
        (self.folder / "devices.txt").write_text("boiler\npump\n")
        (self.folder / "valve").write_text(HANDLER)
        (self.folder / "valve").chmod(0o755)
        print(text, end="", flush=True)

    def run(self, *arguments: str) -> None:
        print(f"$ tarry {shlex.join(arguments)}", flush=True)
        subprocess.run([*self.tarry, *arguments], check=True, timeout=PATIENCE_S, cwd=self.folder,
                       env={**os.environ, "XDG_CACHE_HOME": str(self.folder)})

    def start(self, *arguments: str, stderr: int | None = None) -> subprocess.Popen[bytes]:
        print(f"$ tarry {shlex.join(arguments)} &", flush=True)
        process = subprocess.Popen([*self.tarry, *arguments], stderr=stderr)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.terminate)
        return process

    def has_reported(self) -> bool:
        answer = subprocess.run([*self.tarry, "status", "--json"], capture_output=True)
        return answer.returncode == 0 and bool(json.loads(answer.stdout)["confirmed"])


def show_telemetry(device: Device) -> None:
    say("RabbitMQ delivers each reading after its delay, so the second overtakes the first")
    listener = device.start("listen", "--count", str(len(READINGS)), stderr=subprocess.PIPE)
    assert listener.stderr
    print(listener.stderr.readline().decode(), end="", flush=True)
    for delay, key, value in READINGS:
        device.run("send", "--delay", delay, "--key", key, value)
    if listener.wait(PATIENCE_S):
        sys.exit(f"demo: {listener.stderr.read().decode()}")


def show_command(device: Device) -> None:
    say("a delayed command goes through the broker, runs its handler, and is answered")
    sent_ms = time.time_ns() // 1_000_000
    device.run("send", "--command", "-k", "boiler", "--type", "open-valve",
               "-d", f"{COMMAND_DELAY_MS}ms", "--wait", "1m", "40%")
    ran_ms, body = (device.folder / "valve.log").read_text().split()
    print(f"asked {COMMAND_DELAY_MS:6} ms  measured {int(ran_ms) - sent_ms:6} ms  "
          f"from typing it until the handler read {body}", flush=True)


def show_fleet(device: Device) -> None:
    say("the office sees its fleet, in which one device has never been switched on")
    device.run("fleet", "--devices", "devices.txt")
    device.run("results")


def start_broker(sbin: Path, cleanup: contextlib.ExitStack) -> tuple[Path, Broker]:
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tarry-demo-")))
    say("starting a throwaway RabbitMQ with TLS on loopback")
    broker = Broker(folder / "broker", sbin)
    cleanup.callback(broker.close)
    broker.start()
    return folder, broker


def tell_story(cleanup: contextlib.ExitStack) -> None:
    folder, broker = start_broker(Path(sys.argv[1]), cleanup)
    say("the device's tarry.conf")
    device = Device(folder, sys.argv[2:], cleanup)
    device.configure(broker)
    say("setup declares the delay queues, the devices' queues and the history")
    device.run("setup", "--devices", "devices.txt")
    say("the agent connects")
    device.start("run")
    wait_until(device.has_reported, "the agent sent its health")
    show_telemetry(device)
    show_command(device)
    show_fleet(device)
    say("what the agent knows")
    device.run("status")
    say("cleaning up")


def interrupt(number: int, _frame: object) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(128 + number)


def run(story: Callable[[contextlib.ExitStack], None]) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, interrupt)
    with contextlib.ExitStack() as cleanup:
        story(cleanup)


if __name__ == "__main__":
    run(tell_story)
