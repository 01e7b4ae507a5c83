"""Instructions in user space: with callgrind on the host, and with a plugin of QEMU's on ARMv7."""

import re
import time

COUNT = 10_000
BUILDS = ["host", "host-minimal", "armv7", "armv7-minimal"]


def count(lab, build, device, action=lambda: None):
    """Of the agent, from its start to its end. The host's tarry does all else."""
    out = device.folder / "instructions"
    device.environment["INSTRUCTIONS_FILE"] = str(out)
    counter = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={out}"]
    if build.startswith("armv7"):
        counter = ["qemu-arm", "-plugin", lab.root / "build/instruction-counter.so"]
    usual, device.tarry = device.tarry, [lab.root / "build" / build / "tarry"]
    device.start(counter)
    device.tarry = usual
    action()
    device.stop()
    return int(re.search(r"totals: (\d+)", out.read_text())[1])


def count_connected(lab, build, device):
    """Until the spool is empty."""
    def drain():
        device.wait_for_log("connected to")
        while device.status()["pending"]:
            time.sleep(2)
    return count(lab, build, device, drain)


def instructions(lab):
    backend = lab.backend()
    for build in BUILDS:
        idle = count(lab, build, lab.device())
        device = lab.device()
        accepting = count(lab, build, device, lambda: lab.send(device, COUNT))
        plain = count_connected(lab, build, backend.adopt(lab.device(), scheme="amqp"))
        with_tls = count_connected(lab, build, lab.device(backend))
        draining = count_connected(lab, build, lab.backlog(backend, COUNT))
        lab.show(f"work of the build {build}", "instructions", **{
            "a TLS 1.3 handshake": with_tls - plain,
            "accepting a message": (accepting - idle) / COUNT,
            "publishing it, with its confirm": (draining - with_tls) / COUNT})
