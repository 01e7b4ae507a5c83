"""How the cost of commands grows: each figure at one size, and at ten times that."""

import time
import uuid
from pathlib import Path

from lab import KEY, ask_status, proc_number, resident_kib, timed
from office import Office
from slow_link import SlowLink
from waiting import wait_until

LONG_S = 1800


def commanded_device(lab):
    backend = lab.backend()
    device = lab.device(backend)
    device.configure("command default", exec="/bin/true", once="yes")
    device.succeed("setup")
    office = Office(backend, KEY)
    backend.unsubscribe()
    return device, office


def own_cpu_s(process):
    """Without its handlers."""
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9


def drain(lab, count, body):
    """Every 100th command is cancelled, by a notice behind the whole backlog."""
    device, office = commanded_device(lab)
    ids = [str(uuid.uuid4()) for _ in range(count)]
    cancelled = ids[::100]
    with office.flood() as send:
        for each in ids:
            send(each, body)
        for each in cancelled:
            send(headers={"tarry-cancel": each})
        wait_until(lambda: office.backend.depth(f"commands.{KEY}") == count + len(cancelled),
                   "the backlog", LONG_S)
    link = SlowLink(lab.broker.tls_port)
    lab.cleanup.callback(link.close)
    office.backend.adopt(device, port=link.port)
    device.start()
    started_s, first_s, slowest_s, counts = time.perf_counter(), None, 0, {}
    while counts.get("done", 0) + counts.get("cancelled", 0) < count:
        asked_s = time.perf_counter()
        counts = ask_status(device)["commands"]
        slowest_s = max(slowest_s, time.perf_counter() - asked_s)
        if counts["done"] and not first_s:
            first_s = time.perf_counter() - started_s
        time.sleep(0.05)
    assert counts["cancelled"] == len(cancelled)
    figures = {"CPU for each command, microseconds": own_cpu_s(device.agent) / count * 1e6,
               "the first runs after, ms": first_s * 1000,
               "slowest status, ms": slowest_s * 1000,
               "peak memory, KiB": proc_number(device.agent.pid, "status", "VmHWM")}
    figures["bytes downloaded for each command"] = link.bytes_down / count
    figures["stop, ms"] = timed(device.stop) * 1000
    return figures


def command_backlog(lab):
    for body_bytes, counts in [(10_000, [1000, 10_000]), (20, [1000, 10_000, 100_000])]:
        for count in counts:
            lab.show(f"a backlog of {count:,} commands of {body_bytes:,} bytes", "default inbox",
                     **drain(lab, count, bytes(body_bytes)))


def remembered_cancels(lab):
    device, office = commanded_device(lab)
    device.connect()
    known_count, before_kib = 0, None
    with office.flood() as send:
        for count in [200, 2200, 20_200]:
            for _ in range(count - known_count):
                send(headers={"tarry-cancel": str(uuid.uuid4())})
            known_count = count
            wait_until(lambda: ask_status(device)["inbox"]["cancels"] == count, "them", LONG_S)
            wait_until(lambda: not office.backend.depth(f"commands.{KEY}"), "the queue", LONG_S)
            device.wait_for_commands(unreported=0)
            device.wait_for(pending=0)
            if before_kib:
                grown_bytes = (resident_kib(device.agent) - before_kib) * 1024
                lab.show(f"more memory for each of {count - 200:,} remembered cancels", "bytes",
                         tarry=grown_bytes / (count - 200))
            before_kib = before_kib or resident_kib(device.agent)
        for _ in range(known_count):
            send(headers={"tarry-cancel": str(uuid.uuid4())})
        wait_until(lambda: ask_status(device)["inbox"]["forgotten_cancels"], "too many", LONG_S)
    lab.show("cancels that the default inbox has room for", "notices",
             tarry=ask_status(device)["inbox"]["cancels"])
