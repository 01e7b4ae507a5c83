"""tarry fleet on a day of hourly health messages from 10,000 devices."""

import json
import os
import subprocess
import time

import pika

from waiting import now_ms

DEVICE_COUNT = 10_000
HOUR_MS = 3_600_000
SILENT_COUNT = 10
PIKA_COUNT = 20_000


def fill(backend, health):
    """Each body is a real agent's. A few devices stop after the first hour."""
    with backend.open() as connection:
        channel = connection.channel()
        for hour in range(24):
            for number in range(SILENT_COUNT if hour else 0, DEVICE_COUNT):
                name = f"pump-{number}"
                headers = {**health.headers, "tarry-accepted": now_ms() - (23 - hour) * HOUR_MS}
                channel.basic_publish(
                    "telemetry.delay.in", f"{name}.health", health.body, pika.BasicProperties(
                        type="tarry-health", app_id=name, message_id=f"{hour:010}{number:010}",
                        content_type="application/json", delivery_mode=2, headers=headers))
        channel.confirm_delivery()
        channel.basic_publish("telemetry.delay.in", "end.health", b"")


def read_with_pika(backend):
    """Returns the seconds that the first messages took."""
    start_s = time.perf_counter()
    channel = backend.open().channel()
    channel.basic_qos(prefetch_count=4096)
    deliveries = channel.consume("telemetry.delay.history", arguments={"x-stream-offset": "first"})
    for count, (method, _, _) in zip(range(PIKA_COUNT), deliveries):
        if count % 512 == 0:
            channel.basic_ack(method.delivery_tag, multiple=True)
    # It stays open: to close, pika would reject the rest, which a stream does not allow.
    return time.perf_counter() - start_s


def run_fleet(office, *flags):
    """Returns the seconds that it took, and those of its own CPU time."""
    start_s = time.perf_counter()
    process = office.spawn("fleet", "--json", *flags, stdout=subprocess.PIPE)
    rows = [json.loads(line) for line in process.stdout]
    usage = os.wait4(process.pid, 0)[2]
    took_s = time.perf_counter() - start_s
    assert (len(rows), sum(row["silent"] for row in rows)) == (DEVICE_COUNT, SILENT_COUNT)
    return took_s, usage.ru_utime + usage.ru_stime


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
    fill(backend, health)
    devices = lab.folder / "devices"
    devices.write_text("".join(f"pump-{number}\n" for number in range(DEVICE_COUNT)))

    took_s, cpu_s = sorted(run_fleet(device, "--devices", devices) for _ in range(3))[1]
    pika_s = read_with_pika(backend) * 24 * DEVICE_COUNT / PIKA_COUNT
    lab.show(f"a day of health messages of {len(health.body)} bytes from 10,000 devices", "seconds",
             **{"tarry fleet": took_s, "tarry's own CPU time in that": cpu_s,
                "pika, only reading them": pika_s})
