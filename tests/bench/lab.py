"""What the measurements share: the broker, devices on it, and a way to report."""

import contextlib
import json
import re
import subprocess
import time
from pathlib import Path

from backend import Backend
from device import Device

BODY = b"x" * 200
KEY = "bench"


def proc_number(pid, file, name):
    return int(re.search(rf"(?m)^{name}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text())[1])


def peak_kib(process):
    return proc_number(process.pid, "status", "VmHWM")


def resident_kib(process):
    return proc_number(process.pid, "smaps_rollup", "Rss")


def timed(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def ask_status(device):
    """Through the socket, which costs less than a process. None while nobody listens."""
    with contextlib.suppress(FileNotFoundError, ConnectionError), device.open_socket() as client:
        client.sendall(b"tarry/1 status\n")
        answer = client.makefile()
        answer.readline()
        return json.loads(answer.readline())
    return None


def wait_until_drained(device, meanwhile=lambda: None):
    while (ask_status(device) or {}).get("pending") != 0:
        assert device.agent.poll() is None, device.log
        meanwhile()
        time.sleep(0.02)


class Lab:
    def __init__(self, root, folder, broker, mqtt_port):
        self.root, self.folder, self.broker, self.mqtt_port = root, folder, broker, mqtt_port
        self.cleanup = contextlib.ExitStack()
        self.results = {}

    def show(self, what, unit, **figures):
        """If the first figure is named as tarry's, each peer's is shown with the ratio to it."""
        first, ours = next(iter(figures.items()))
        self.results[what] = (unit, figures)
        lines = [f"{what}, {unit}:"]
        for name, figure in figures.items():
            is_peer = figure and first.startswith("tarry") and not name.startswith("tarry")
            ratio = f"  (tarry has {ours / figure:.3g} times that)" if is_peer else ""
            digits = 0 if figure >= 100 or figure == int(figure) else 1
            lines.append(f"  {figure:12,.{digits}f}  {name}{ratio}")
        print("\n".join(lines), flush=True)

    def backend(self, park="yes", broker=None):
        """A new virtual host with its ladders, and a queue that takes KEY and keeps little."""
        backend = Backend(broker or self.broker)
        # A broker of the caller's own is thrown away whole.
        self.cleanup.callback(backend.unsubscribe if broker else backend.close)
        self.device(backend, park=park).succeed("setup")
        backend.bind(KEY, **{"x-max-length": 1})
        return backend

    def device(self, backend=None, build="host", **publish):
        device = Device([self.root / "build" / build / "tarry"])
        self.cleanup.callback(device.close, show_log=False)
        device.configure("agent", id=KEY)
        device.configure("publish", key=KEY, **publish)
        device.configure("spool", max_size="1G")
        device.configure("broker", declare="no")
        return backend.adopt(device) if backend else device

    def lines(self, count):
        path = self.folder / f"lines-{count}"
        if not path.exists():
            path.write_bytes((BODY + b"\n") * count)
        return self.cleanup.enter_context(open(path, "rb"))

    def send(self, device, count, *flags):
        sender = device.spawn("send", "--lines", *flags, stdin=self.lines(count),
                              stdout=subprocess.DEVNULL)
        assert sender.wait() == 0

    def backlog(self, backend, count, *flags, port=None, **publish):
        """A device that is stopped, with so many in its spool."""
        device = self.device(**publish)
        device.start()
        self.send(device, count, *flags)
        device.stop()
        return backend.adopt(device, port=port)

    def spawn(self, *command, **options):
        process = subprocess.Popen([str(word) for word in command], **options)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process
