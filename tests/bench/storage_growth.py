"""How recovery and the drop folder grow: each figure at one size, and at ten times that."""

import os
import random
import struct
import subprocess
import time

from drop_files import plant_old_files, used_bytes
from lab import ask_status, timed

DAY_OF_SENDS = 86_400
TIMED_SENDS = 200


def launch(device):
    """Unlike Device.start(), it does not wait."""
    device.agent = device.spawn("run", stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def time_start_ms(device):
    start = time.perf_counter()
    launch(device)
    while not ask_status(device):
        time.sleep(0.001)
    return (time.perf_counter() - start) * 1000


def time_stop_ms(device):
    """A signal that comes before the agent is ready ends it with no exit code."""
    agent, device.agent = device.agent, None
    agent.terminate()
    return timed(agent.wait) * 1000


def device_with_torn_body(lab, body):
    device = lab.device()
    device.configure("spool", max_message="16M")
    device.start()
    device.send(stdin=body)
    device.kill()
    [segment] = device.state.glob("spool/*/*.log")
    with open(segment, "r+b") as file:
        file.truncate(len(body) * 9 // 10)
    return device


def torn(lab):
    """A power cut inside a large body."""
    starts_ms, stops_ms = {}, {}
    for megabytes in [1, 10]:
        count = megabytes * 250_000
        integers = struct.pack(f"<{count}I", *random.choices(range(65536), k=count))
        for kind, body in [("small integers", integers), ("random", random.randbytes(4 * count))]:
            device, name = device_with_torn_body(lab, body), f"{megabytes} MB, {kind}"
            starts_ms[name] = time_start_ms(device)
            device.stop()
            launch(device)
            time.sleep(starts_ms[name] / 2000)
            stops_ms[name] = time_stop_ms(device)
    lab.show("start until the first status, after a cut inside a body", "ms", **starts_ms)
    lab.show("SIGTERM in the middle of that start", "ms", **stops_ms)


def send_one_by_one(device, count):
    script = f'for i in $(seq {count}); do "$0" send 12.5 || exit; done'
    subprocess.run(["sh", "-c", script, *device.tarry], env=device.environment,
                   stdout=subprocess.DEVNULL, check=True)


def leave_batches_of_one(device, count):
    """Each line waits for its id, so it is stored just as a send is, without a process for each."""
    sender = device.spawn("send", "--lines", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0)
    for _ in range(count):
        sender.stdin.write(b"12.5\n")
        assert sender.stdout.read(21)
    sender.communicate()


def has_messages(drop):
    """It stops at the first, since a whole listing would hold up the agent's own."""
    with os.scandir(drop) as entries:
        return any(entry.name.endswith(".msg") for entry in entries)


def watch_import(device, count):
    """Stops the agent once on the way. Returns the times of the import, a status and the stop."""
    drop = device.state / "drop"
    start = time.perf_counter()
    delays_ms = [time_start_ms(device)]
    stop_ms = time_stop_ms(device)
    delays_ms.append(time_start_ms(device))
    while has_messages(drop):
        delays_ms.append(timed(ask_status, device) * 1000)
        time.sleep(0.005)
    import_ms = (time.perf_counter() - start) * 1000
    assert ask_status(device)["pending"] == count
    return import_ms, max(delays_ms), stop_ms


def show_imports(lab, source, results):
    for place, what in enumerate(["import", "slowest status in the import",
                                  "SIGTERM in the import"]):
        lab.show(f"{what} of {source}", "ms",
                 **{name: result[place] for name, result in results.items()})


def drop_folder(lab):
    """Sends while the agent is down, under the default cap."""
    sends_ms, sizes_kib, imports = {}, {}, {}
    for count in [DAY_OF_SENDS // 10, DAY_OF_SENDS]:
        device, name = lab.device(), f"{count:,} sends"
        device.configure("spool", max_size=None)
        leave_batches_of_one(device, count - TIMED_SENDS)
        sends_ms[name] = timed(send_one_by_one, device, TIMED_SENDS) * 1000 / TIMED_SENDS
        sizes_kib[name] = used_bytes(device.state) / 1024
        imports[name] = watch_import(device, count)
    lab.show("one of the last sends to the drop folder", "ms", **sends_ms)
    lab.show("blocks that the drop folder takes", "KiB", **sizes_kib)
    show_imports(lab, "the drop folder", imports)


def old_drop_folder(lab):
    """A drop folder with a file for each send, as the first release leaves it."""
    imports = {}
    for count in [2_000, 20_000]:
        device = lab.device()
        (device.state / "drop").mkdir(parents=True)
        plant_old_files(device.state / "drop", count)
        # Real senders sync their files, and the agent's first sync would have to wait for these.
        os.sync()
        imports[f"{count:,} files"] = watch_import(device, count)
    show_imports(lab, "a file for each send", imports)
