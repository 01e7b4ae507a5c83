"""How late held commands start, and what they cost."""

import os
import re
import statistics
import subprocess
import time

from lab import KEY, resident_kib
from office import Office, hold_many
from waiting import now_ms, wait_until

TIMED_COUNT = 100
GAP_MS = 200
STAMP = ["date", "+%s%N"]


def hold_and_report(backend, device, count):
    hold_many(backend, device, count, 86_400_000)
    device.wait_for_commands(unreported=0)
    device.wait_for(pending=0)


def bare_lateness_ms():
    """The peer: a timer that starts the same program, and syncs nothing."""
    for _ in range(TIMED_COUNT):
        due_s = time.time() + GAP_MS / 1000
        time.sleep(due_s - time.time())
        yield int(subprocess.check_output(STAMP)) / 1e6 - due_s * 1000


def held_lateness_ms(broker, backend, device):
    office = Office(backend, KEY)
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


def holds(lab):
    backend = lab.backend()
    device = lab.device(backend)
    device.configure("broker", declare="yes")
    device.configure("command default", exec=" ".join(STAMP))
    device.connect()
    hold_and_report(backend, device, 1)
    before_kib = resident_kib(device.agent)
    hold_and_report(backend, device, 10000)
    lab.show("more memory for 10,000 held commands", "KiB",
             tarry=resident_kib(device.agent) - before_kib)
    held_ms = held_lateness_ms(lab.broker, backend, device)
    bare_ms = list(bare_lateness_ms())
    lab.broker.start()
    for what, pick in [("median", statistics.median), ("most", max)]:
        lab.show(f"lateness of a held command, {what}", "ms",
                 **{"tarry": pick(held_ms), "a bare timer": pick(bare_ms)})
