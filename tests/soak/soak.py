"""What scripts/soak runs. Arguments: RabbitMQ's sbin, the tarry binary, and minutes."""

import contextlib
import logging
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from audit import Audit
from broker import Broker
from collector import Collector
from faults import Faults
from orders import Orders
from plant import Plant
from readings import Readings

ALLOWED_GROWTH_KIB = 64
BYTES_FOR_EACH_REMEMBERED_ID = 32
LONGEST_DRAIN_S = 300


@contextlib.contextmanager
def running(*parts):
    """Runs each part in a thread of its own, until the block ends. An error in one is raised."""
    stop = threading.Event()
    with ThreadPoolExecutor(len(parts)) as threads:
        jobs = [threads.submit(part.run, stop) for part in parts]
        try:
            yield
        finally:
            stop.set()
    for job in jobs:
        job.result()


def soak(plant, duration_s):
    """Returns whether all went well."""
    devices = plant.devices
    plant.victim.succeed("setup")
    collector = Collector(plant.backend)
    readings = Readings(devices, collector)
    orders = Orders(plant.backend, devices, collector)
    audit = Audit(orders, devices, collector)
    faults = Faults(plant)
    plant.connect()

    with running(collector):
        with running(readings, orders):
            time.sleep(3)  # A quorum queue that is younger can come back empty.
            faults.run(duration_s)
        deadline = time.monotonic() + LONGEST_DRAIN_S
        while (readings.missing() or audit.missing()) and time.monotonic() < deadline:
            time.sleep(1)

    id_count = sum(order.device_id == plant.survivor.id for order in orders.sent)
    # The growth is that of the second half.
    growth_kib = ALLOWED_GROWTH_KIB + id_count / 2 * BYTES_FOR_EACH_REMEMBERED_ID / 1024
    return all([faults.report(growth_kib), readings.report(), audit.report()])


def main(sbin, tarry, minutes):
    logging.disable()
    with contextlib.ExitStack() as cleanup:
        broker = Broker(Path(cleanup.enter_context(tempfile.TemporaryDirectory())), Path(sbin))
        cleanup.callback(broker.close)
        broker.start()
        has_passed = soak(Plant(broker, tarry, cleanup), float(minutes) * 60)
    print("passed" if has_passed else "FAILED")
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
