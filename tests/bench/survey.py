"""tarry fleet on a day of hourly health messages from 10,000 devices."""

import shutil
import time
from statistics import median

import pika

from waiting import now_ms

DEVICE_COUNT = 10_000
HOUR_MS = 3_600_000
SILENT_COUNT = 10


def fill(backend, health, hours):
    """Each body is a real agent's. A few devices stop after the first hour."""
    with backend.open() as connection:
        channel = connection.channel()
        for hour in hours:
            for number in range(SILENT_COUNT if hour else 0, DEVICE_COUNT):
                name = f"pump-{number}"
                headers = {**health.headers,
                           "tarry-accepted": now_ms() - max(23 - hour, 0) * HOUR_MS}
                if (hour, number) == (hours[-1], DEVICE_COUNT - 1):
                    channel.confirm_delivery()
                channel.basic_publish(
                    "telemetry.delay.in", f"{name}.health", health.body, pika.BasicProperties(
                        type="tarry-health", app_id=name, message_id=f"{hour:010}{number:010}",
                        content_type="application/json", delivery_mode=2, headers=headers))


def read_with_pika(backend):
    """Returns the seconds that a day's messages took."""
    start_s = time.perf_counter()
    channel = backend.open().channel()
    channel.basic_qos(prefetch_count=4096)
    deliveries = channel.consume("telemetry.delay.history", arguments={"x-stream-offset": "first"})
    for count, (method, _, _) in zip(range(24 * DEVICE_COUNT), deliveries):
        if count % 512 == 0:
            channel.basic_ack(method.delivery_tag, multiple=True)
    # It stays open: to close, pika would reject the rest, which a stream does not allow.
    return time.perf_counter() - start_s


def run_fleet(office, numbers, silent_count, is_first=True):
    """Returns the seconds that it took."""
    devices = office.folder / "devices"
    devices.write_text("".join(f"pump-{number}\n" for number in numbers))
    if is_first:
        shutil.rmtree(office.folder / "cache", ignore_errors=True)
    start_s = time.perf_counter()
    lines = office.succeed("fleet", "--devices", devices).splitlines()
    took_s = time.perf_counter() - start_s
    assert lines[-1] == f"silent: {silent_count} of {len(numbers)}"
    return took_s


def survey(lab):
    backend = lab.backend()
    backend.bind("*.health", **{"x-max-length": 1})
    sample = backend.subscribe("bench.health")
    device = lab.device(backend)
    device.configure("schedule health", every="1h", status="yes")
    device.configure("schedule pump", every="1h", exec="echo 1")
    device.configure("agent", id="bench")
    device.start()
    health = sample.wait(1)[0]
    device.stop()
    fill(backend, health, range(24))

    everyone = range(DEVICE_COUNT)
    heard_s = median(run_fleet(device, everyone[SILENT_COUNT:], 0) for _ in range(3))
    first_s = median(run_fleet(device, everyone, SILENT_COUNT) for _ in range(3))
    again_s = median(run_fleet(device, everyone, SILENT_COUNT, is_first=False) for _ in range(3))
    fill(backend, health, [24])
    later_s = run_fleet(device, everyone, SILENT_COUNT, is_first=False)
    pika_s = read_with_pika(backend)
    title = f"fleet on a day of health messages of {len(health.body)} bytes from 10,000 devices"
    for case, took_s in [("first run, none silent", heard_s), ("first run, 10 silent", first_s),
                         ("the same again", again_s), ("after another hour", later_s)]:
        lab.show(f"{title}, {case}", "seconds", tarry=took_s, **{"pika, only reading": pika_s})
