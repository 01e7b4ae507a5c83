"""How late held commands start, and what they cost. Arguments: RabbitMQ's sbin, and tarry."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pika

from backend import Backend
from broker import Broker
from device import Device
from office import Office
from waiting import now_ms, wait_until

TIMED_COUNT = 100
GAP_MS = 200
STAMP = ["date", "+%s%N"]


def resident_kib(device):
    memory = Path(f"/proc/{device.agent.pid}/smaps_rollup").read_text()
    return int(re.search(r"Rss: +(\d+)", memory)[1])


def hold_many(backend, device, count):
    held = device.status()["commands"]["held"]
    with backend.open() as connection:
        channel = connection.channel()
        for number in range(held, held + count):
            channel.basic_publish("commands", device.id, bytes(200), pika.BasicProperties(
                message_id=f"{number:036}",
                headers={"tarry-hold": 1, "tarry-due": now_ms() + 86_400_000}))
    device.wait_for_commands(held=held + count, unreported=0)
    device.wait_for(pending=0)


def bare_lateness_ms():
    """The peer: a timer that starts the same program, and syncs nothing."""
    for _ in range(TIMED_COUNT):
        due_s = time.time() + GAP_MS / 1000
        time.sleep(due_s - time.time())
        yield int(subprocess.check_output(STAMP)) / 1e6 - due_s * 1000


def held_lateness_ms(broker, backend, device):
    office = Office(backend, device.id)
    first_ms = now_ms() + 20_000
    dues_ms = [first_ms + number * GAP_MS for number in range(TIMED_COUNT)]
    for due_ms in dues_ms:
        office.send(id=str(due_ms), headers={"tarry-hold": 1, "tarry-due": due_ms})
    office.wait_for(str(dues_ms[-1]), "held")
    device.wait_for(pending=0)
    broker.kill()
    device.kill()
    device.start()
    os.sync()
    time.sleep((dues_ms[-1] - now_ms()) / 1000 + 1)
    stamps = wait_until(lambda: re.findall(rb'"id":"(\d+)"[^}]*"output":"(\d+)',
                                           b"".join(device.stored().values())), "the results")
    assert len(set(stamps)) == TIMED_COUNT
    return [int(stamp) / 1e6 - int(due_ms) for due_ms, stamp in set(stamps)]


def describe(times_ms):
    return (f"least {min(times_ms):.1f} ms, median {statistics.median(times_ms):.1f} ms, "
            f"most {max(times_ms):.1f} ms")


def main(sbin, tarry):
    with contextlib.ExitStack() as cleanup:
        broker = Broker(Path(cleanup.enter_context(tempfile.TemporaryDirectory())), Path(sbin))
        cleanup.callback(broker.close)
        broker.start()
        backend = Backend(broker)
        device = backend.adopt(Device([tarry]))
        cleanup.callback(device.close, show_log=False)
        device.configure("command default", exec=" ".join(STAMP))
        device.connect()
        hold_many(backend, device, 1)
        before_kib = resident_kib(device)
        hold_many(backend, device, 10000)
        print(f"resident with 1 held command: {before_kib} KiB; with 10,000 more: "
              f"{resident_kib(device)} KiB")
        held_ms = held_lateness_ms(broker, backend, device)
        bare_ms = list(bare_lateness_ms())
        print(f"lateness of {TIMED_COUNT} holds among those: {describe(held_ms)}")
        print(f"lateness of a bare timer: {describe(bare_ms)}")
        print(f"ratio of the medians: {statistics.median(held_ms) / statistics.median(bare_ms):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
