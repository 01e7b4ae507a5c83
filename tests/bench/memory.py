"""Size and resident memory."""

import re
import shutil
import subprocess
import time
from pathlib import Path

import peers
from builds import output_of
from lab import BODY, KEY, peak_kib, proc_number, resident_kib, wait_until_drained
from office import Office


def size(lab):
    program = shutil.which("amqp-publish")
    files = [program, *re.findall(r"(/\S+) \(", output_of("ldd", program))]
    lab.show("stripped binary", "KiB", **{
        "tarry, minimal, ARMv7": (lab.root / "build/armv7-minimal/tarry").stat().st_size / 1024,
        "tarry, every feature, ARMv7": (lab.root / "build/armv7/tarry").stat().st_size / 1024,
        "bare publisher, ARMv7": (lab.root / "build/armv7/bare-publisher").stat().st_size / 1024,
        "amqp-publish and its libraries, host": sum(Path(f).stat().st_size for f in files) / 1024})


def drain_peaks_kib(lab, backend, count, build):
    """Returns the peak of all pages, and the most anonymous ones that it has seen."""
    device = lab.backlog(backend, count, build=build, park="no")
    device.configure("broker", declare="yes")
    device.configure("command default", exec="true")
    if build == "host":
        device.configure("schedule load", every="1s", file="/proc/loadavg", key=KEY)
    device.configure("commands", results=KEY)
    device.connect()
    office = Office(backend, KEY)
    for _ in range(100):
        office.send(body=BODY)
    anonymous = []

    def sample():
        anonymous.append(proc_number(device.agent.pid, "smaps_rollup", "Anonymous"))
    wait_until_drained(device, sample)
    device.wait_for_commands(done=100)
    sample()
    peak = peak_kib(device.agent)
    device.stop()
    return peak, max(anonymous)


def reader_kib(lab, backend):
    """The pages that it does not share with the agent or the binary's file."""
    device = lab.device(backend)
    device.configure("schedule load", every="100ms", file="/proc/loadavg", key=KEY)
    device.connect()
    time.sleep(2)
    pid = device.agent.pid
    [reader] = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    size_kib = proc_number(reader, "smaps_rollup", "Private_Dirty")
    device.stop()
    return size_kib


def memory(lab):
    backend = lab.backend(park="no")
    lab.show("private memory of the reader process", "KiB", tarry=reader_kib(lab, backend))
    peaks = {f"tarry, {name}, {count:,} waiting": drain_peaks_kib(lab, backend, count, build)
             for name, build in [("minimal", "host-minimal"), ("every feature", "host")]
             for count in [1_000_000, 1000]}
    lab.show("anonymous memory", "KiB", **{name: pair[1] for name, pair in peaks.items()})
    figures = {name: pair[0] for name, pair in peaks.items()}
    bare = peers.start_bare(lab, backend, 10**9)
    tool = peers.start_amqp_publish(lab, backend, subprocess.PIPE)
    tool.stdin.write((BODY + b"\n") * 1000)
    bridge = peers.Mosquitto(lab, 1)
    time.sleep(3)
    figures |= {"bare publisher": peak_kib(bare), "amqp-publish": peak_kib(tool),
                "mosquitto, idle": peak_kib(bridge.process)}
    bridge.take(100_000)
    lab.show("peak resident memory", "KiB", **figures,
             **{"mosquitto, 100,000 waiting": peak_kib(bridge.process)})


def large(lab):
    device = lab.device(lab.backend())
    device.configure("spool", max_message="8M")
    device.connect()
    lab.send(device, 100)
    wait_until_drained(device)
    before_kib = resident_kib(device.agent)
    device.send(stdin=bytes(8 << 20))
    wait_until_drained(device)
    lab.show("more memory for a message of 8 MiB", "KiB", **{
        "at the peak": peak_kib(device.agent) - before_kib, "its size": 8192,
        "afterwards": resident_kib(device.agent) - before_kib})
